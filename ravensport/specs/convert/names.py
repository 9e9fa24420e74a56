"""Names that every client accepts, and that a model can choose by."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import dropwhile
from operator import and_

from ravensport.model.exchange import paths
from ravensport.specs.openapi.model import SpecOperation
from ravensport.specs.prose import words_of

MAX_TOOL_NAME = 40
MAX_ARGUMENT_NAME = 64
PORTABLE_NAME = re.compile(rf"[A-Za-z0-9_]{{1,{MAX_ARGUMENT_NAME}}}")

_OPERATORS = {"<=": "_lte", ">=": "_gte", "!=": "_not", "<": "_lt", ">": "_gt"}
_MAX_WORDS = 40
_SHORTEST_WORD = 4
_VERB = re.compile(
    "get|list|read|fetch|retrieve|find|search|show|watch|head|post|create|add|put|patch|update|replace|set"
    "|edit|delete|destroy|remove|reset|cancel|revoke"
)
_LINK = re.compile("by|with|for|from|to|in|of|on|at|and|or|as")
_FILLER = re.compile(r"an?|the|apis?|rest|id|json|v\d+")
_PREFIX_WORD = re.compile(r"apis?|rest|v\d+")
_SOUNDS = dict(
    zip(
        "абвгґдеєжзиіклмнопрстуфхцчшщъыьэюяαβγδεζηθικλμνξοπρσςτυφχψωßæœøłđðþı",
        (  # noqa: SIM905
            "a,b,v,g,g,d,e,ye,zh,z,i,i,k,l,m,n,o,p,r,s,t,u,f,kh,ts,ch,sh,shch,,y,,e,yu,ya,"
            "a,v,g,d,e,z,i,th,i,k,l,m,n,x,o,p,r,s,s,t,y,f,ch,ps,o,ss,ae,oe,o,l,d,d,th,i"
        ).split(","),
        strict=True,
    )
)


def tool_names(operations: Sequence[SpecOperation]) -> dict[str, str]:
    """By operation key. Give it the whole spec, so that a name doesn't depend on what was selected."""
    words = {operation.key: _words(operation) for operation in operations}
    for namesakes in _grouped(operations, words):
        places = {found.key: _place(found) for found in namesakes}
        shared = set.intersection(*map(set, places.values()))
        for key, place in places.items():
            words[key] = words[key] + [word for word in place if word not in shared]
    shortener = _Shortener(words.values())
    names = {found.key: shortener.name(words[found.key], found.path) for found in operations}
    for digits in (5, 16):
        uses = Counter(names.values())
        for key, name in names.items():
            if uses[name] > 1 or len(name) > MAX_TOOL_NAME:
                digest = hashlib.sha256(key.encode()).hexdigest()[:digits]
                names[key] = f"{name[: MAX_TOOL_NAME - digits - 1].rstrip('_')}_{digest}"
    return names


def _grouped(operations: Iterable[SpecOperation], words: dict[str, list[str]]) -> list[list[SpecOperation]]:
    """Those that have the same words."""
    groups = defaultdict(list)
    for operation in operations:
        groups["_".join(words[operation.key])].append(operation)
    return [group for group in groups.values() if len(group) > 1]


def _words(operation: SpecOperation) -> list[str]:
    method, words = _plain_words(operation.method), words_of(_latin(operation.operation_id, unknown=""))
    # What FastAPI, Springfox and NestJS add to a handler's own name.
    appended = words_of(paths.rewrite(operation.path, " {} ".format)) + method
    if words[-len(appended) :] == appended and "_" in operation.operation_id:
        words = words[: -len(appended)] or words
    words = re.sub(rf" using {' '.join(method)}( ?\d+)?$| controller(?= )", "", " ".join(words)).split()
    if not words:
        # Where a version tells two operations apart, `tool_names` puts it back.
        verb, *rest = _place(operation)
        return [verb, *(list(dropwhile(_PREFIX_WORD.fullmatch, rest)) or rest)]
    return (method + words if words[0][0].isdigit() else words)[:_MAX_WORDS]


def _place(operation: SpecOperation) -> list[str]:
    suffix = "".join(re.findall("[?#].*", operation.path))
    path = paths.rewrite(operation.path, "/by/{}/".format)
    return _plain_words(f"{operation.method.lower()} {path} {suffix}")[:_MAX_WORDS]


def _resources(path: str) -> tuple[str, str]:
    """The last thing that it names, and those whose ids it takes, each with its words run together."""
    outline = paths.rewrite(path, lambda _: "{}").removesuffix(".json")
    last = next(filter(None, map(_plain_words, reversed(outline.split("/")))), [])
    owners = (before.rpartition("/")[2] for before in outline.split("/{}")[:-1])
    return "".join(last), "".join(_plain_words(" ".join(owners)))


def _plain_words(text: str) -> list[str]:
    return words_of(_latin(text))


class _Shortener:
    """Drops only words without which the rest still point to the same operations."""

    def __init__(self, names: Iterable[list[str]]) -> None:
        self._holders: dict[str, int] = defaultdict(int)
        """For each word, a bit for each name that has it."""
        for number, words in enumerate(names):
            for word in words:
                self._holders[word] |= 1 << number

    def name(self, words: list[str], path: str) -> str:
        kept = dict(enumerate(words))

        def fits() -> bool:
            return len("_".join(kept.values())) <= MAX_TOOL_NAME

        if fits():
            return "_".join(words)
        verb = next((at for at, word in kept.items() if _VERB.fullmatch(word)), 0)
        meant, (resource, owners) = self._meant(words), _resources(path)
        for at in _by_dispensability(words, verb, resource, owners):
            rest = {other: word for other, word in kept.items() if other != at}
            is_dangling = at == max(kept) and _LINK.fullmatch(words[at]) and at < len(words) - 1
            if (is_dangling or not fits()) and self._meant(rest.values()) == meant:
                kept = rest
        for at in sorted(kept.keys() - {verb}, key=lambda at: (words[at] in resource, -len(words[at]))):
            if not fits():
                kept[at] = _abbreviated(words[at])
        return "_".join(kept.values())

    def _meant(self, words: Iterable[str]) -> int:
        return reduce(and_, map(self._holders.__getitem__, words), -1)


def _by_dispensability(words: list[str], verb: int, resource: str, owners: str) -> list[int]:
    """Repeats and filler, then a trailing `by …` from its end, then qualifiers from the outermost."""
    links = (at for at in range(max(verb + 1, 2), len(words) - 1) if _LINK.fullmatch(words[at]))
    link = next(links, len(words))
    noun = max((at for at in range(link) if at != verb and not _FILLER.fullmatch(words[at])), default=verb)

    def rank(at: int) -> tuple[int, int]:
        word = words[at]
        if _FILLER.fullmatch(word) or word.removesuffix("s") in (
            w.removesuffix("s") for w in words[at + 1 :]
        ):
            return 0, at
        if len(word) > 2 and word.removesuffix("y") in resource:
            return 4, at
        if at == link == len(words) - 2:
            return 0, at
        return (1, -at) if at >= link else (3 if word.removesuffix("y") in owners else 2, at)

    return sorted((at for at in range(len(words)) if at not in (verb, noun)), key=rank)


def _abbreviated(word: str) -> str:
    if version := re.fullmatch(r"(v\d+[ab])[a-z]+(\d*)", word):
        return version[1] + version[2]
    return word[:_SHORTEST_WORD] if word.isalpha() and len(word) > _SHORTEST_WORD + 2 else word


class ArgumentNames:
    """Hands out distinct, portable names within one tool."""

    def __init__(self, wire_names: Sequence[str]) -> None:
        # A name that is fine as it is goes to its owner, even if another is respelled to it first.
        self._reserved = set(wire_names)
        self._taken: set[str] = set()
        self._counts: Counter[str] = Counter()

    def take(self, wire_name: str, place: str) -> str:
        base = _respelled(wire_name)
        name, placed = base, f"{place}_{base}"[:MAX_ARGUMENT_NAME]
        while name in self._taken or (name != wire_name and name in self._reserved):
            self._counts[placed] += 1
            suffix = f"_{self._counts[placed]}" if self._counts[placed] > 1 else ""
            name = placed[: MAX_ARGUMENT_NAME - len(suffix)] + suffix
        self._taken.add(name)
        return name


def hides(name: str, wire_name: str) -> bool:
    """Whether an argument's name no longer tells which of the API's it stands for."""
    return not (PORTABLE_NAME.fullmatch(wire_name) or (wire_name.isascii() and name == _respelled(wire_name)))


def _respelled(name: str) -> str:
    if PORTABLE_NAME.fullmatch(name):
        return name
    name = re.sub("|".join(_OPERATORS), lambda found: _OPERATORS[found[0]], _latin(name))
    return re.sub("[^A-Za-z0-9_]+", "_", name).strip("_")[-MAX_ARGUMENT_NAME:] or "value"


def _latin(text: str, unknown: str = "u{:x}") -> str:
    """Letters by their sound where that is simple, and others by their code point."""

    def spelled(letter: str) -> str:
        if (sound := _SOUNDS.get(letter.lower())) is not None:
            return sound.capitalize() if letter.isupper() else sound
        return letter if letter.isascii() else unknown.format(ord(letter)) if letter.isalnum() else ""

    return text if text.isascii() else "".join(map(spelled, unicodedata.normalize("NFKD", text)))
