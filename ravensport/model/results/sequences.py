"""A kept result as what `offset` counts: the lines of a text, or the items of JSON's main list."""

import re
from array import array
from bisect import bisect
from collections.abc import Iterator
from heapq import nlargest
from typing import Protocol

from msgspec import Raw

from ravensport.model.documents.exact_json import write
from ravensport.model.results.outline import Inside, opened, outline, step_to, text_of, unread

_LINE = re.compile(r"[^\n]*+\n|[^\n]++")
_PIECE_CHARS = 1000
_MAX_DEPTH = 8
_MAX_APART = 4
_MAX_KEY_CHARS = 100
TO_NEXT_PAGE = re.compile(
    r'(?i)"[^"]{0,40}?'
    r"(next|cursor|continu|after|marker|offset|page_?token|scroll|bookmark|last_?(id|key|evaluated))"
    r'[^"]{0,40}":|"rel(ation)?":"next"'
)


class Sequence(Protocol):
    unit: str
    is_json: bool
    count: int
    path: str = ""
    """Where its items are, if not at the top."""
    apart: tuple[str, ...] = ()
    """The queries for what is beside its items, and too large to be shown with them."""

    def text(self, start: int, end: int, *, is_first: bool, is_last: bool) -> str: ...

    def size(self, index: int) -> int:
        """At most four times the item's characters."""

    def query_for(self, index: int) -> str | None:
        """None if an item is never too large to be shown."""

    def matches(self, wanted: str, start: int) -> Iterator[tuple[int, str, str, int]]:
        """For each item that holds the text: its offset, its label, itself, and where in it."""

    def outline(self, room: int) -> str: ...


def sequence_of(text: str, budget: int, *, is_json: bool) -> Sequence:
    """The same text and budget always give the same items, so that an offset keeps its meaning."""
    if is_json and (inside := opened(value := unread(text))):
        return Items(value, inside, budget)
    return Lines(text, max(budget // 2, 1))


class Lines(Sequence):
    """Each with its line break, so that parts join to the text. One that is too long counts as several."""

    unit, is_json = "line", False

    def __init__(self, text: str, longest: int) -> None:
        self._text = text
        self._starts = array("I")
        self._has_pieces = False
        for line in _LINE.finditer(text):
            start, end = line.span()
            if end - start <= longest:
                self._starts.append(start)
            else:
                self._starts.extend(range(start, end, min(longest // 4 + 1, _PIECE_CHARS)))
                self._has_pieces = True
        self.count = len(self._starts)
        self._starts.append(len(text))

    def text(self, start: int, end: int, *, is_first: bool, is_last: bool) -> str:
        return self._text[self._starts[start] : self._starts[end]]

    def size(self, index: int) -> int:
        return self._starts[index + 1] - self._starts[index]

    def query_for(self, index: int) -> None:
        return None

    def matches(self, wanted: str, start: int) -> Iterator[tuple[int, str, str, int]]:
        pattern, starts = _anywhere(wanted), self._starts
        while start < self.count and (found := pattern.search(self._text, starts[start])):
            index, end = bisect(starts, found.start()) - 1, bisect(starts, found.end() - 1)
            line = self._text[starts[index] : starts[end]].rstrip("\r\n")
            yield index, str(index), line, found.start() - starts[index]
            start = index + 1

    def outline(self, room: int) -> str:
        return f"{len(self._text)} characters" + ("; a very long line counts as several" * self._has_pieces)


class Items(Sequence):
    """The largest list, found through the objects around it; or the members of an object that has none.

    Every part has the shape of the whole. What stands beside the items comes with the first part, but what
    leads to the API's next page comes with the last.
    """

    unit, is_json = "item", True

    def __init__(self, value: Raw, inside: Inside, budget: int) -> None:
        self._value, room = value, budget // 2
        self._opened = [(value, inside)]
        self._around: list[tuple[str, list[str], list[str]]] = []
        """For each object on the way: the key that leads on, and its members for the first and last part."""
        self._beside: list[tuple[str, Raw]] = []
        while isinstance(inside, dict) and len(self._around) < _MAX_DEPTH:
            large = _largest(inside, room)
            main = next(((key, found) for key in large if (found := opened(inside[key]))), None)
            if main is None:
                inside = self._without(inside, [key for key in large if len(inside[key]) > budget])
                break
            self._opened.append((inside[main[0]], main[1]))
            room -= self._pass_through(inside, main[0], large)
            inside = main[1]
        self._keys = list(inside) if isinstance(inside, dict) else None
        self._items = list(inside.values()) if isinstance(inside, dict) else inside
        self.count = len(self._items)

    def _without(self, members: dict[str, Raw], too_large: list[str]) -> dict[str, Raw]:
        """So that a long string does not hold back the members after it."""
        if not 0 < len(too_large) < len(members):
            return members
        self._beside += [(self._to(key), members[key]) for key in too_large]
        self.apart += tuple(map(self._to, too_large))
        return {key: item for key, item in members.items() if key not in too_large}

    def _pass_through(self, members: dict[str, Raw], main: str, large: list[str]) -> int:
        """How much room the members that are shown beside the items take."""
        small = [_member(key, item) for key, item in members.items() if key not in large]
        last = [member for member in small if TO_NEXT_PAGE.search(member)]
        self._around.append((main, [member for member in small if member not in last], last))
        self._beside += [(self._to(key), item) for key, item in members.items() if key != main]
        self.apart += tuple(self._to(key) for key in large if key != main)
        self.path = self._to(main)
        return sum(map(len, small))

    def text(self, start: int, end: int, *, is_first: bool, is_last: bool) -> str:
        if self._keys is None:
            text = f"[{text_of(Raw(b','.join(self._items[start:end])))}]"
        else:
            text = f"{{{','.join(map(self._item, range(start, end)))}}}"
        for key, first, last in reversed(self._around):
            text = f"{{{','.join([*first * is_first, f'{write(key)}:{text}', *last * is_last])}}}"
        return text

    def size(self, index: int) -> int:
        return len(self._items[index]) + (len(self._keys[index]) if self._keys else 0)

    def query_for(self, index: int) -> str:
        if self._keys is None:
            return f"{self.path}[{index}]"
        key = self._keys[index]
        return self._to(key) if len(key) <= _MAX_KEY_CHARS else f"values({self.path or '@'})[{index}]"

    def matches(self, wanted: str, start: int) -> Iterator[tuple[int, str, str, int]]:
        """What stands beside the items is counted after them."""
        pattern = _anywhere(wanted, write(wanted)[1:-1])
        for index in range(start, self.count + len(self._beside)):
            label, item = ("", None) if index < self.count else self._beside[index - self.count]
            text = self._item(index) if item is None else text_of(item)
            if found := pattern.search(text):
                yield index, label or str(index), text, found.start()

    def outline(self, room: int) -> str:
        return outline(self._value, room, self._look_into)

    def _look_into(self, value: Raw) -> Inside | None:
        """Opening the main list again would double the memory."""
        return next((inside for known, inside in self._opened if known == value), None) or opened(value)

    def _item(self, index: int) -> str:
        item = self._items[index]
        return text_of(item) if self._keys is None else _member(self._keys[index], item)

    def _to(self, key: str) -> str:
        return f"{self.path}.{step_to(key)}".removeprefix(".")


def _largest(members: dict[str, Raw], room: int) -> list[str]:
    """The keys without which the object fits, largest first. None if it takes many, as in a map."""
    sizes = {key: len(key) + len(item) + 4 for key, item in members.items()}
    rest, large = sum(sizes.values()), list[str]()
    for key in nlargest(_MAX_APART + 1, sizes, key=sizes.__getitem__):
        if rest <= room and large:
            break
        large.append(key)
        rest -= sizes[key]
    return large if rest <= room and all(len(key) <= _MAX_KEY_CHARS for key in large) else []


def _member(key: str, value: Raw) -> str:
    return f"{write(key)}:{text_of(value)}"


def _anywhere(*spellings: str) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, dict.fromkeys(spellings))), re.IGNORECASE)
