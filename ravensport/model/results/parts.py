"""A result that is over its budget, one part at a time. The notes of each part lead to all that follows."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import Any

from msgspec import Struct

from ravensport.model.documents.exact_json import write
from ravensport.model.exchange.request import CallRefused
from ravensport.model.results.result import Result
from ravensport.model.results.sequences import Sequence
from ravensport.model.results.shaping import MAX_WHOLE_BYTES

_MAX_OUTLINE_CHARS = 600
_MAX_MATCH_CHARS = 2000
_ROOM_FOR_HINTS = 2000
_NOT_KEPT = "The rest could not be kept, since the gateway cannot reach its database. Ask the API for less."
_ONLY_THE_START = (
    f"The API's answer was longer than this: only its first {MAX_WHOLE_BYTES >> 20} MB were read."
)


class Part(Struct, frozen=True):
    text: str
    is_json: bool
    notes: tuple[str, ...]
    is_last: bool
    is_all: bool = False


@dataclass(frozen=True)
class Pager:
    sequence: Sequence
    budget: int
    reader: str
    call: dict[str, str] | None
    """The reader's arguments that give this sequence. None if it was not kept."""
    is_whole: bool = True

    def part(self, start: int, lay_out: Callable[[Part], Result], *, at_least: int = 0) -> Part:
        """As many items as fit once they are laid out. A line can be made to, with `at_least`."""
        sequence, count = self.sequence, self.sequence.count
        outline = sequence.outline(min(self.budget // 10, _MAX_OUTLINE_CHARS)) if start == 0 else ""
        empty = self._part(start, start, outline)
        limit = self._limit(lay_out(empty).length - len(empty.text))

        def overflows(end: int) -> bool:
            return lay_out(self._part(start, end, outline)).length > limit

        sizes = accumulate(map(sequence.size, range(start, count)))
        most = start + sum(1 for _ in takewhile(lambda size: size <= 4 * self.budget, sizes))
        if most == count and not overflows(count):
            return self._part(start, count, outline)
        end = start + bisect(range(start + 1, min(most + 1, count)), False, key=overflows)
        if end == start < count and sequence.query_for(start):
            return self._part(start, start, outline, skips_next=True)
        return self._part(start, min(max(end, start + at_least), count), outline)

    def matches(self, wanted: str, start: int) -> Result:
        def result(lines: list[str], following: int | None) -> Result:
            notes = [f"Matching {self.sequence.unit}s: {len(lines)}, numbered from 0."]
            if following is not None:
                notes.append(f"There are more. Go on with {self._call(search=wanted, offset=following)}")
            return Result("\n".join(lines) or "Nothing matches.", (*notes, *self._warnings()))

        overhead = result([], self.sequence.count).length + 10
        room, lines = self._limit(overhead) - overhead, list[str]()
        for offset, label, text, position in self.sequence.matches(wanted, start):
            line = f"{label}: {_around(text, position, min(self.budget // 5, _MAX_MATCH_CHARS))}"
            if (room := room - len(line) - 1) < 0 and lines:
                return result(lines, offset)
            lines.append(line)
        return result(lines, None)

    def position(self, offset: int) -> int:
        count = self.sequence.count
        if offset >= max(count, 1):
            raise CallRefused(f"There are {count} {self.sequence.unit}s, so the last offset is {count - 1}.")
        return max(offset + count, 0) if offset < 0 else offset

    def _limit(self, overhead: int) -> int:
        """A budget too small for the notes holds the content alone."""
        return self.budget + overhead if overhead > self.budget * 3 // 4 else self.budget

    def _part(self, start: int, end: int, outline: str, *, skips_next: bool = False) -> Part:
        sequence, is_first = self.sequence, start == 0
        is_last = end + skips_next == sequence.count
        apart = [*sequence.apart * is_first, *([sequence.query_for(end)] if skips_next else [])]
        where = f" in {sequence.path}" if sequence.path else ""
        after = f", after the first {start}" if start else ""
        notes = [f"Shown: {end - start} of {sequence.count} {sequence.unit}s{where}{after}."]
        notes += [f"Outline: {outline}"] if outline else []
        if self.call is None:
            notes.append(_NOT_KEPT)
        else:
            within = f"{self.call['query']} | " if "query" in self.call else ""
            notes += (f"Too large to show here: {self._call(query=f'{within}{query}')}" for query in apart)
            if not is_last:
                notes.append(f"Go on with {self._call(offset=end + skips_next)}")
            if is_first and len(self.call) == 1 and self.budget >= _ROOM_FOR_HINTS:
                notes.append(f"{self.reader} can also search, run a JMESPath query, or count from the end.")
        text = sequence.text(start, end, is_first=is_first, is_last=is_last)
        is_all = is_first and is_last and not apart and self.is_whole
        return Part(text, sequence.is_json, (*notes, *self._warnings()), is_last, is_all)

    def _call(self, **arguments: Any) -> str:
        return f"{self.reader} {write((self.call or {}) | arguments)}"

    def _warnings(self) -> tuple[str, ...]:
        return () if self.is_whole else (_ONLY_THE_START,)


def _around(text: str, position: int, length: int) -> str:
    start = max(min(position - length // 3, len(text) - length), 0)
    return f"{'…' * (start > 0)}{text[start : start + length]}{'…' * (start + length < len(text))}"
