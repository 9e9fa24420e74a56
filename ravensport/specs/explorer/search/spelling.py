"""The terms that an unfinished or mistyped word may have meant."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ravensport.specs.explorer.search.words import stem

_MAX_COMPLETIONS = 12
_MAX_CORRECTIONS = 4


class Spellings:
    """Words are compared as written, since a slip in an ending changes the stem."""

    def __init__(self, written: Iterable[str]) -> None:
        self._sorted = sorted(written)
        self._near_length: dict[int, list[str]] = defaultdict(list)
        for word in {*self._sorted, *map(stem, self._sorted)}:
            for change in (-1, 0, 1):
                self._near_length[len(word) + change].append(word)
        for near in self._near_length.values():
            near.sort()

    def completions(self, prefix: str) -> list[str]:
        """The shortest first."""
        found = self._sorted[bisect_left(self._sorted, prefix) : bisect_left(self._sorted, prefix + "\uffff")]
        return list(dict.fromkeys(map(stem, sorted(found, key=len)[:_MAX_COMPLETIONS])))

    def corrections(self, word: str) -> list[str]:
        found = [
            other
            for spelling in dict.fromkeys([word, stem(word)])
            for other, _, _ in process.extract(
                spelling,
                self._near_length.get(len(spelling), ()),
                scorer=OSA.distance,
                score_cutoff=1,
                limit=_MAX_CORRECTIONS,
            )
        ]
        return [*found, *map(stem, found)]
