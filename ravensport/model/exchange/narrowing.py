"""Makes a JSON answer smaller, and keeps it valid and its numbers exact."""

import json
import re
import secrets
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ravensport.model.problems import listing, shorten

MAX_NARROWED_BYTES = 16 * 1024 * 1024
"""How much of an answer is read, when all of it is needed before it can be made smaller."""

_FALLBACK_LENGTHS = (20, 5, 1)
_MAX_LISTS_TOLD = 20
_MISSING: Any = object()

Steps = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Narrowing:
    fields: tuple[str, ...] = ()
    max_items: int | None = None
    max_chars: int | None = None
    base64_field: str | None = None


@dataclass
class Narrowed:
    text: str
    arrays: dict[str, int] = field(default_factory=dict)
    """The original length of each list that was cut, by path; of the longest, where a path has several."""
    unmatched: list[str] = field(default_factory=list)
    available: list[str] = field(default_factory=list)
    """The paths that the answer has where the unmatched ones end, to mend those with."""
    cut_to_fit: int | None = None

    def notes(self) -> list[str]:
        notes = []
        if self.unmatched:
            notes.append(
                f"Nothing in the answer matches {listing(self.unmatched)}. It has {listing(self.available)}."
            )
        if self.arrays:
            lengths = ", ".join(f"{shorten(path, 200)} had {length}" for path, length in self.arrays.items())
            notes.append(
                f"Lists were cut{f' to {self.cut_to_fit} to fit' if self.cut_to_fit else ''}: {lengths}."
            )
        return notes


@dataclass(frozen=True, slots=True)
class _Digits:
    """A number that would not be written back as it came."""

    text: str


def narrow(text: str, narrowing: Narrowing) -> Narrowed | None:
    """None if the text is not JSON. The result may still be longer than `max_chars`."""
    try:
        # NaN and Infinity are no JSON, though some servers send them. They become strings.
        value = json.loads(
            text.removeprefix("\ufeff"), parse_float=_number, parse_int=_integer, parse_constant=str
        )
        return _narrow(value, narrowing)
    except (ValueError, RecursionError):
        return None


def _narrow(value: Any, narrowing: Narrowing) -> Narrowed:
    narrowed = Narrowed("")
    if narrowing.fields:
        picker = _Picker(narrowing.fields)
        picked = picker.pick(value, dict.fromkeys(narrowing.fields, 0))
        value = value if picked is _MISSING else picked
        narrowed.unmatched, narrowed.available = picker.misses()
    lengths: dict[Steps, int] = {}
    narrowed.text = _write(_cut(value, narrowing.max_items, (), lengths) if narrowing.max_items else value)
    for length in _FALLBACK_LENGTHS:
        is_too_long = narrowing.max_chars and len(narrowed.text) > narrowing.max_chars
        if is_too_long and (not narrowing.max_items or length < narrowing.max_items):
            narrowed.text, narrowed.cut_to_fit = _write(_cut(value, length, (), lengths)), length
    narrowed.arrays = {_spell(path): length for path, length in lengths.items()}
    return narrowed


class _Picker:
    """Keeps the wanted paths. A path goes through a list to each of its elements."""

    def __init__(self, fields: tuple[str, ...]) -> None:
        self._steps = {path: [step for step in re.split(r"\.|\[\*?\]", path) if step] for path in fields}
        self._matched: set[str] = set()
        self._dead_ends: dict[str, tuple[int, Any]] = {}

    def pick(self, value: Any, wanted: dict[str, int]) -> Any:
        """`wanted` has, for each path, how many of its steps led here."""
        further = {path: done for path, done in wanted.items() if done < len(self._steps[path])}
        self._matched |= wanted.keys() - further.keys()
        # Neither null nor an empty list can show that a path is wrong.
        picked = self._pick_within(value, further) if further and value is not None else value
        return picked if len(further) == len(wanted) else value

    def misses(self) -> tuple[list[str], list[str]]:
        """The paths that match nothing, and some that would."""
        unmatched = [path for path in self._steps if path in self._dead_ends and path not in self._matched]
        available: dict[str, None] = {}
        for path in unmatched:
            done, value = self._dead_ends[path]
            lead = self._steps[path][:done]
            ends = [[*lead, key] for key in islice(value, 100)] if isinstance(value, dict) else [lead]
            available |= {".".join(steps): None for steps in ends if steps}
        return unmatched, list(available)

    def _pick_within(self, value: Any, wanted: dict[str, int]) -> Any:
        if isinstance(value, list):
            # A plain element stays, so that positions hold and no value is made up.
            return [item if (picked := self.pick(item, wanted)) is _MISSING else picked for item in value]
        below: dict[str, dict[str, int]] = {}
        for path, done in wanted.items():
            steps = self._steps[path]
            # A key may itself hold dots, as in @odata.nextLink.
            for end in range(len(steps), done, -1) if isinstance(value, dict) else ():
                if (key := ".".join(steps[done:end])) in value:
                    below.setdefault(key, {})[path] = end
                    break
            else:
                if path not in self._dead_ends or self._dead_ends[path][0] < done:
                    self._dead_ends[path] = (done, value)
        if not isinstance(value, dict):
            return _MISSING
        members = ((key, self.pick(value[key], paths)) for key, paths in below.items())
        return {key: member for key, member in members if member is not _MISSING}


def _cut(value: Any, length: int, path: Steps, lengths: dict[Steps, int]) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item, length, (*path, key), lengths) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) > length and (path in lengths or len(lengths) < _MAX_LISTS_TOLD):
        lengths[path] = max(len(value), lengths.get(path, 0))
    inside = (*path, "[]")
    return [_cut(item, length, inside, lengths) for item in value[:length]]


def _spell(path: Steps) -> str:
    return "".join(step if step == "[]" else f".{step}" for step in path).removeprefix(".") or "[]"


def _integer(text: str) -> int | _Digits:
    return int(text) if len(text) < 100 and text != "-0" else _Digits(text)


def _number(text: str) -> float | _Digits:
    return number if repr(number := float(text)) == text else _Digits(text)


def _write(value: Any) -> str:
    # The encoder can only write digits as a string, so they are marked and the quotes taken off after.
    mark = secrets.token_hex(8)
    text = json.dumps(
        value, ensure_ascii=False, separators=(",", ":"), default=lambda digits: mark + digits.text
    )
    return re.sub(f'"{mark}([^"]*)"', r"\1", text).encode(errors="backslashreplace").decode()
