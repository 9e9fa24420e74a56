"""BM25F: how strongly each term speaks for each document, and which terms a mistyped word may mean."""

import math
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ravensport.specs.explorer.search.words import stem, terms, vocabulary

_SATURATION = 1.5
_LENGTH_EFFECT = 0.6
_MAX_FIELDS_SHOWN = 4
_MAX_COMPLETIONS = 12
_MAX_CORRECTIONS = 4


@dataclass(frozen=True, slots=True)
class Document:
    texts: Mapping[str, str]
    """By the section that gives each its weight."""
    fields: tuple[str, ...]
    """Property names. They make up the section `fields`."""


class Postings:
    def __init__(self, documents: Sequence[Document], weights: Mapping[str, float]) -> None:
        self._count = len(documents)
        self._fields = [document.fields for document in documents]
        field_terms = {name: terms(name) for name in set().union(*self._fields)}
        self._fields_by_term: dict[str, list[str]] = defaultdict(list)
        for name, found in field_terms.items():
            for term in found:
                self._fields_by_term[term].append(name)
        sections = [
            {section: terms(text) for section, text in document.texts.items()}
            | {"fields": list({term for name in document.fields for term in field_terms[name]})}
            for document in documents
        ]
        self._documents: dict[str, array[int]] = {}
        self._strengths: dict[str, bytes] = {}
        self._only_in_fields: dict[str, array[int]] = {}
        self._rarity: dict[str, float] = {}
        self._fill(sections, weights)
        texts = [text for document in documents for text in document.texts.values()]
        self.spellings = Spellings(vocabulary(" ".join({*texts, *field_terms})))

    def _fill(self, documents: list[dict[str, list[str]]], weights: Mapping[str, float]) -> None:
        usual = {}
        for section in weights:
            lengths = [len(document[section]) for document in documents if document[section]]
            usual[section] = sum(lengths) / len(lengths) if lengths else 1
        strengths: dict[str, dict[int, float]] = defaultdict(dict)
        only_in_fields = defaultdict(list)
        for number, document in enumerate(documents):
            frequencies: dict[str, float] = defaultdict(float)
            for section, found in document.items():
                weight = weights[section] / (1 + _LENGTH_EFFECT * (len(found) / usual[section] - 1))
                for term, count in Counter(found).items():
                    if section == "fields" and term not in frequencies:
                        only_in_fields[term].append(number)
                    frequencies[term] += weight * math.sqrt(count)
            for term, frequency in frequencies.items():
                strengths[term][number] = frequency / (frequency + _SATURATION)
        self._only_in_fields = {term: array("I", found) for term, found in only_in_fields.items()}
        for term, by_document in strengths.items():
            self._documents[term] = array("I", by_document)
            self._strengths[term] = bytes(math.ceil(strength * 255) for strength in by_document.values())
            # A passing mention counts as only part of a document.
            self._rarity[term] = math.log(1 + self._count / (1 + sum(by_document.values())))

    def __contains__(self, term: str) -> bool:
        return term in self._documents

    def rarity(self, term: str) -> float:
        return self._rarity.get(term) or math.log(1 + self._count)

    def scores(self, alternatives: Mapping[str, float]) -> dict[int, float]:
        """For each document, its best match among terms that stand for one word."""
        best: dict[int, float] = {}
        for term in sorted(alternatives, key=lambda term: -len(self._documents[term])):
            scale = alternatives[term] / 255
            for number, strength in zip(self._documents[term], self._strengths[term], strict=True):
                if (score := strength * scale) > best.get(number, 0):
                    best[number] = score
        return best

    def telling_fields(self, wanted: Sequence[str], numbers: Sequence[int]) -> list[tuple[str, ...]]:
        """For each document, the fields that hold a wanted term which the rest of it lacks."""
        reasons: dict[int, list[str]] = defaultdict(list)
        shown = set(numbers)
        for term in wanted:
            for number in shown.intersection(self._only_in_fields.get(term, ())):
                reasons[number].append(term)
        names = {term: set(self._fields_by_term.get(term, ())) for term in wanted}
        matches = Counter(name for found in names.values() for name in found)

        def best(number: int) -> tuple[str, ...]:
            found = {
                name for term in reasons[number] for name in names[term].intersection(self._fields[number])
            }
            most = max(map(matches.__getitem__, found))
            fullest = [name for name in found if matches[name] == most]
            return tuple(sorted(fullest, key=lambda name: (len(name), name))[:_MAX_FIELDS_SHOWN])

        return [best(number) if number in reasons else () for number in numbers]


class Spellings:
    """Words are compared as written, since a slip in an ending changes the stem."""

    def __init__(self, written: Iterable[str]) -> None:
        self._sorted = sorted(written)
        self._with_stems = sorted({*self._sorted, *map(stem, self._sorted)})

    def completions(self, prefix: str) -> list[str]:
        """The shortest first."""
        found = self._sorted[bisect_left(self._sorted, prefix) : bisect_left(self._sorted, prefix + "\uffff")]
        return list(dict.fromkeys(map(stem, sorted(found, key=len)[:_MAX_COMPLETIONS])))

    def corrections(self, word: str) -> list[str]:
        found = [
            other
            for spelling in dict.fromkeys([word, stem(word)])
            for other, _, _ in process.extract(
                spelling, self._with_stems, scorer=OSA.distance, score_cutoff=1, limit=_MAX_CORRECTIONS
            )
        ]
        return [*found, *map(stem, found)]
