"""The fields and items of a JSON value that were asked for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ravensport.model.problems import listing, shorten

_MAX_LISTS_TOLD = 20
_MISSING: Any = object()

Steps = tuple[str, ...]


@dataclass
class Selected:
    value: Any
    notes: list[str] = field(default_factory=list)
    lists: dict[str, int] = field(default_factory=dict)
    """The length that each list had which was cut, by path; of the longest, where a path has several."""
    skips_items: bool = False
    """Whether the API's next page would lead past items that are not shown."""


def select(
    value: Any, selections: tuple[Steps, ...], max_items: int | None, redact: Callable[[str], str]
) -> Selected:
    """The notes name keys, which are redacted before they are shortened."""
    selected = Selected(value)
    for fields in selections:
        picker = _Picker(fields)
        if (picked := picker.pick(selected.value, dict.fromkeys(fields, 0))) is not _MISSING:
            selected.value = picked
        unmatched, available = picker.misses()
        if unmatched:
            selected.notes.append(
                f"Nothing in the answer matches {listing(unmatched, 10)}."
                f" It has {listing(map(redact, available))}."
            )
    if max_items:
        lengths: dict[Steps, int] = {}
        selected.value = _cut(selected.value, max_items, (), lengths)
        selected.lists = {shorten(redact(_spell(path)), 200): length for path, length in lengths.items()}
        selected.skips_items = any("[]" not in path for path in lengths)
    return selected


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
