"""The search index of one spec. It keeps nothing of the spec, so another process can build it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from types import MappingProxyType
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ravensport.model.exchange import paths
from ravensport.specs.explorer.search.documents import (
    ENDPOINT_WEIGHTS,
    SCHEMA_WEIGHTS,
    DocumentReader,
    api_words,
    read_profile,
)
from ravensport.specs.explorer.search.postings import Postings
from ravensport.specs.explorer.search.query import MAX_QUERY, ApiWords, Query, read_query
from ravensport.specs.explorer.search.ranking import Ranker, with_lookups, word_scores
from ravensport.specs.explorer.search.topics import Topics
from ravensport.specs.explorer.search.words import stem, stems, terms, words
from ravensport.specs.openapi.model import SpecOperation
from ravensport.specs.openapi.path_table import PathTable
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.prose import one_line

_MAX_EXACT = 2400
_CUT_OFF = 0.3
_FIRST_PAGE = 10
_FAINT = 0.1
_EXTRA_STRENGTH = 0.5
_INPUT_STRENGTH = 0.6
_MAX_ANSWERS = 2
_MAX_SIMILAR = 8
_REQUEST = re.compile(r"(?:([a-z]+)\s+)?(?:https?://[^/\s]+)?(/?[^\s?#]*)\S*")


@dataclass(frozen=True)
class Hit:
    name: str
    """An operation's key, or a schema's name."""
    fields: tuple[str, ...] = ()
    """The fields that it was found through, if they are why."""


class SearchIndex:
    def __init__(self, spec: Spec, schemas: Mapping[str, Any]) -> None:
        reader = DocumentReader(spec.shapes)
        self._keys = [operation.key for operation in spec.operations]
        self._profiles = [read_profile(operation, spec.shapes) for operation in spec.operations]
        self._lookups = [number for number, found in enumerate(self._profiles) if found.finds is not None]
        self._takers: dict[str, dict[int, float]] = defaultdict(dict)
        for number, operation in enumerate(spec.operations):
            for name, strength in reader.inputs(operation).items():
                self._takers[name][number] = strength
        self._api = api_words(spec, self._profiles, self._takers)
        self._topics = Topics(self._profiles, self._api)
        self._exact = _ExactNames(spec.operations)
        self._endpoints = Postings(list(map(reader.endpoint, spec.operations)), ENDPOINT_WEIGHTS)
        self._ranker = Ranker(self._profiles, self._endpoints)
        self._schema_names = list(schemas)
        self._schema_stems = [frozenset(stems(name)) for name in schemas]
        self._schema_api = ApiWords(frozenset(), frozenset().union(*self._schema_stems))
        self._schemas = Postings([reader.schema(*named) for named in schemas.items()], SCHEMA_WEIGHTS)
        spelled = {word for found in self._profiles for word in found.spellings}
        self._words = sorted(spelled.union(*map(words, schemas)))

    def endpoints(
        self, query: str, allowed: Callable[[str], bool], extra_text: Mapping[str, str] = MappingProxyType({})
    ) -> list[Hit]:
        """Best first. `extra_text` is more to search of some operations, by key."""
        asked = read_query(query, self._endpoints, self._api)
        scores = word_scores(asked, self._endpoints)
        self._score_inputs(asked, scores)
        self._score_extra_text(asked, extra_text, scores)
        scores = {number: score for number, score in scores.items() if allowed(self._keys[number])}
        ranked = _worth_showing(self._ranker.rescore(asked, scores))
        if asked.has_name:
            lookups = [number for number in self._lookups if allowed(self._keys[number])]
            ranked = with_lookups(ranked, lookups, self._profiles)
        exact = [number for number in self._exact.find(query[:_MAX_EXACT]) if allowed(self._keys[number])]
        answers = [number for number in self._topics.find(asked) if allowed(self._keys[number])]
        return _hits(self._keys, exact or answers[:_MAX_ANSWERS], ranked, asked, self._endpoints)

    def schemas(self, query: str, allowed: Callable[[str], bool] = lambda name: True) -> list[Hit]:
        asked = read_query(query, self._schemas, self._schema_api)
        scores = word_scores(asked, self._schemas)
        scores = {number: score for number, score in scores.items() if allowed(self._schema_names[number])}
        said = {term for word in asked.words for term in word.alternatives}
        for number in scores:
            name = self._schema_stems[number]
            scores[number] *= 1 + len(name & said) / max(1, len(name))
        wanted, names = query[:_MAX_EXACT].strip(), self._schema_names
        folded = wanted.lower()
        exact = [number for number, name in enumerate(names) if name.lower() == folded and allowed(name)]
        exact.sort(key=lambda number: names[number] != wanted)
        return _hits(names, exact, _worth_showing(scores), asked, self._schemas)

    def similar_words(self, query: str) -> list[str]:
        """Words of the spec that are spelled like the query's, the nearest first."""
        found = [
            (-similarity, other)
            for word in words(query[:MAX_QUERY])[:_MAX_SIMILAR]
            for other, similarity, _ in process.extract(
                word, self._words, scorer=OSA.normalized_similarity, score_cutoff=0.5, limit=4
            )
        ]
        return list(dict.fromkeys(word for _, word in sorted(found)))[:_MAX_SIMILAR]

    def _score_inputs(self, query: Query, scores: dict[int, float]) -> None:
        for word in query.inputs:
            worth = word.weight * self._endpoints.rarity(stem(word.text)) * _INPUT_STRENGTH
            for number, strength in self._takers[word.text].items():
                scores[number] = scores.get(number, 0) + worth * strength

    def _score_extra_text(self, query: Query, texts: Mapping[str, str], scores: dict[int, float]) -> None:
        if not texts:
            return
        worth = {
            stem(word.text): word.weight * self._endpoints.rarity(stem(word.text)) * _EXTRA_STRENGTH
            for word in query.words + query.compounds
        }
        gains = {text: sum(worth.get(term, 0) for term in set(terms(text))) for text in set(texts.values())}
        for number, key in enumerate(self._keys):
            if key in texts and (gain := gains[texts[key]]):
                scores[number] = scores.get(number, 0) + gain


def _worth_showing(scores: Mapping[int, float]) -> list[int]:
    """One strong hit does not empty the first page: a task may need the weaker ones too."""
    order = sorted(sorted(scores), key=scores.__getitem__, reverse=True)
    best = max(scores.values(), default=0)
    first_page = [number for number in order[:_FIRST_PAGE] if scores[number] >= best * _FAINT]
    return first_page + list(takewhile(lambda number: scores[number] >= best * _CUT_OFF, order[_FIRST_PAGE:]))


def _hits(
    names: list[str], exact: list[int], ranked: list[int], query: Query, postings: Postings
) -> list[Hit]:
    rest = [number for number in ranked if number not in exact]
    wanted = [
        term
        for word in query.words + query.compounds
        if not (word.is_value or word.is_common_verb)
        for term in word.likeliest
    ]
    fields = postings.telling_fields(list(dict.fromkeys(wanted)), rest)
    return [Hit(names[number]) for number in exact] + [
        Hit(names[number], found) for number, found in zip(rest, fields, strict=True)
    ]


class _ExactNames:
    """Operations that a query names outright: by key, path, filled-in path or operationId."""

    def __init__(self, operations: Sequence[SpecOperation]) -> None:
        self._methods = [operation.method.lower() for operation in operations]
        rows = ((paths.without_suffix(found.path).rstrip("/"), found) for found in operations)
        self._paths = PathTable(rows, in_lower_case=True)
        self._named: dict[str, list[int]] = defaultdict(list)
        for number, operation in enumerate(operations):
            for name in {operation.key, operation.path, operation.operation_id}:
                for spelling in {name, name.lower()}:
                    self._named[spelling].append(number)

    def find(self, query: str) -> list[int]:
        query = one_line(query)
        return self._named.get(query) or self._named.get(query.lower()) or self._filled_in(query.lower())

    def _filled_in(self, query: str) -> list[int]:
        request = _REQUEST.fullmatch(query)
        if not request or "/" not in request[2]:
            return []
        fitting = {
            number: sum(map(len, self._paths.literals[number]))
            for number in self._paths.at("/" + request[2].strip("/"))
            if request[1] in (None, self._methods[number])
        }
        # /users/me is more itself than a /users/{id}.
        most = max(fitting.values(), default=0)
        return [number for number, literal in fitting.items() if literal == most]
