"""Names that every client accepts."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from ravensport.model.exchange import paths
from ravensport.specs.openapi.model import SpecOperation

MAX_TOOL_NAME = 40
MAX_ARGUMENT_NAME = 64
PORTABLE_NAME = re.compile(rf"[A-Za-z0-9_]{{1,{MAX_ARGUMENT_NAME}}}")

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z]+[0-9]*|[0-9]+")
_OPERATORS = {"<=": "_lte", ">=": "_gte", "!=": "_not", "<": "_lt", ">": "_gt"}


def tool_names(operations: Sequence[SpecOperation]) -> dict[str, str]:
    """By operation key. Give it the whole spec, so that a name doesn't depend on what was selected."""
    words = {operation.key: _words(operation) for operation in operations}
    uses = Counter("_".join(found) for found in words.values())
    names = {key: _name(key, found, is_unique=uses["_".join(found)] == 1) for key, found in words.items()}
    clashes = Counter(names.values())
    return {
        key: name if clashes[name] == 1 else _name(key, words[key], is_unique=False, digits=16)
        for key, name in names.items()
    }


def _words(operation: SpecOperation) -> list[str]:
    words = _WORD.findall(_ascii(operation.operation_id))
    if not words:
        words = _WORD.findall(_ascii(paths.rewrite(operation.path, "/by/{}".format)))
        words.insert(0, operation.method)
    elif words[0][0].isdigit():
        words.insert(0, operation.method)
    return [re.sub("[^a-z0-9]", "_", word.lower()) for word in words]


def _name(key: str, words: list[str], *, is_unique: bool, digits: int = 5) -> str:
    if is_unique and len(name := "_".join(words)) <= MAX_TOOL_NAME:
        return name
    digest = hashlib.sha256(key.encode()).hexdigest()[:digits]
    room = MAX_TOOL_NAME - len(digest) - 1
    # The verb leads and the end tells neighbours apart, so the words between them go first.
    words = words[:1] + words[1:][-room:]
    while len(words) > 2 and len("_".join(words)) > room:
        del words[1]
    return f"{'_'.join(words)[:room]}_{digest}"


class ArgumentNames:
    """Hands out distinct, portable names within one tool."""

    def __init__(self, wire_names: Sequence[str]) -> None:
        # A name that is fine as it is goes to its owner, even if another is respelled to it first.
        self._reserved = set(wire_names)
        self._taken: set[str] = set()
        self._counts: Counter[str] = Counter()

    def take(self, wire_name: str, place: str) -> str:
        base = _respelled(wire_name)
        name = base
        while name in self._taken or (name != wire_name and name in self._reserved):
            self._counts[base] += 1
            suffix = f"_{self._counts[base]}" if self._counts[base] > 1 else ""
            name = f"{place}_{base}"[: MAX_ARGUMENT_NAME - len(suffix)] + suffix
        self._taken.add(name)
        return name


def _respelled(name: str) -> str:
    if PORTABLE_NAME.fullmatch(name):
        return name
    name = re.sub("|".join(_OPERATORS), lambda found: _OPERATORS[found[0]], _ascii(name))
    return re.sub("[^A-Za-z0-9_]+", "_", name).strip("_")[-MAX_ARGUMENT_NAME:] or "value"


def _ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
