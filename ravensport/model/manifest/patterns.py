"""JSON Schema's `pattern`: ECMAScript's meaning, on an engine that can be stopped."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from ravensport.model.manifest.time_limit import OutOfTime, time_left

if TYPE_CHECKING:
    import regex

# The engine writes out a repeat's minimum count when it compiles, and can't be stopped while it does.
MAX_UNROLLED_SIZE = 5_000
_COMPILE_SECONDS_PER_CHARACTER = 1e-5

_TOKEN = re.compile(r"\\[pPu]\{[^{}]*+\}|\\k<\w++>|\\.|\[\^?\]|\{\d++(?:,\d*+)?\}|.", re.DOTALL)
# The engine's other kinds of group, such as verbose mode and recursion, are not ECMAScript's.
_GROUP_KIND = re.compile(r"\?(?:[:=!<>]|P[<=]|[ims-]+[:)])")
_ASCII_CLASSES = {r"\d": "0-9", r"\w": "A-Za-z0-9_"}
_OUTSIDE_CLASS = {
    **{escape: f"[{members}]" for escape, members in _ASCII_CLASSES.items()},
    **{escape.upper(): f"[^{members}]" for escape, members in _ASCII_CLASSES.items()},
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "{": r"\{",
    "$": r"\Z",
    "[^]": r"[\s\S]",
    "[]": "(?!)",
}
_CLASS_ESCAPES = frozenset(f"\\{letter}" for letter in "dDwWsS")

_SYNTAX = frozenset("^$\\.*+?()[]{}|/")
_PORTABLE_ESCAPE = re.compile(r"\\(?:[dDwWsSfnrtvxu]|[pP]\{[CLMNPSZ][a-z]?\})")
_ANCHORS = {r"\A": "^", r"\z": "$", r"\Z": "$", r"\b": r"\b", r"\B": r"\B"}
# Lookaround, flags and named groups; a possessive repeat; a range without a minimum.
_UNPORTABLE = re.compile(r"\(\?(?!:)|[*+?}]\+|\\\{,\d")


class BadPattern(ValueError):
    pass


def matches(pattern: str, text: str) -> bool:
    compiled = compile_pattern(pattern)
    try:
        return compiled.search(text, timeout=min(time_left(), 60), concurrent=True) is not None
    except (TimeoutError, MemoryError):
        raise OutOfTime from None


@lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    import regex

    time_left(min(len(pattern) * _COMPILE_SECONDS_PER_CHARACTER, 1))
    tokens = _translate(pattern)
    for index, token in enumerate(tokens):
        ahead = "".join(tokens[index + 1 : index + 8]) if token == "(" else ""
        if ahead.startswith("?") and not _GROUP_KIND.match(ahead):
            raise BadPattern("a group that starts with (? is of a kind that JSON Schema doesn't have")
    if _unrolled_size(tokens) > MAX_UNROLLED_SIZE + len(tokens):
        raise BadPattern(
            f"its repeats multiply to over {MAX_UNROLLED_SIZE:,}; nest fewer, or use minLength for a length"
        )
    try:
        return regex.compile("".join(tokens), cache_pattern=False)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise BadPattern(getattr(error, "msg", "it is too complex")) from None


def portable(pattern: str) -> str:
    """The same pattern as strict engines accept it too: ECMAScript's Unicode mode, and Rust's."""
    written: list[str] = []
    members: list[str] | None = None
    for token in _TOKEN.findall(pattern):
        if members is None and token == "[":
            members = []
        elif members is None:
            if token in ("[]", "[^]"):
                raise BadPattern("it has an empty class")
            written.append(
                _ANCHORS.get(token) or (f"\\{token}" if token in "{}]" else _portable_escape(token))
            )
        elif token in ("]", "[]", "[^]"):
            written.append(_portable_class([*members, *token[:-1]]))
            members = None
        else:
            members += [token] if token[0] == "\\" else token
    outline = "".join(
        "x" if len(token) > 1 and token[0] != "{" and token != r"\{" else token for token in written
    )
    if members is not None or _UNPORTABLE.search(outline):
        raise BadPattern("it has a kind of group or repeat that some engines lack")
    return "".join(written)


def _portable_escape(token: str) -> str:
    if token[0] != "\\" or _PORTABLE_ESCAPE.fullmatch(token) or token[1:] in _SYNTAX:
        return token
    if token[1:2].isalnum() or len(token) != 2:
        raise BadPattern(f"some engines lack {token[:20]}")
    return token[1]


def _portable_class(members: list[str]) -> str:
    def write(before: str, member: str, after: str) -> str:
        beside_set = any(side in _CLASS_ESCAPES or side[:2] in (r"\p", r"\P") for side in (before, after))
        if member in ("[", r"\-") or (member == "-" and beside_set):
            return f"\\{member[-1]}"
        return _portable_escape(member)

    written = "".join(map(write, ["", *members], members, [*members[1:], ""]))
    if re.search(r"&&|~~|(?<!\\)--|\\\[:\w+:\Z", written):
        raise BadPattern("engines read one of its classes in different ways")
    return f"[{written}]"


def _translate(pattern: str) -> list[str]:
    """The pattern in Python's syntax, with each character class as one token."""
    tokens: list[str] = []
    members: list[str] | None = None
    for token in _TOKEN.findall(pattern):
        if token.startswith("\\u{"):
            token = f"\\U{token[3:-1]:0>8}"
        elif token.startswith("\\k<"):
            token = f"(?P={token[3:-1]})"
        if members is None and token == "[":
            members = []
        elif members is None:
            tokens.append(_OUTSIDE_CLASS.get(token, token))
        elif token in ("]", "[]", "[^]"):
            tokens.append(_character_class([*members, *token[:-1]]))
            members = None
        else:
            members.append(token)
    return tokens if members is None else [*tokens, "[", *members]


def _character_class(members: list[str]) -> str:
    def write(before: str, member: str, after: str) -> str:
        # Beside \w or \d a hyphen is itself, not a range.
        is_plain = member == "[" or (member == "-" and not _CLASS_ESCAPES.isdisjoint((before, after)))
        return f"\\{member}" if is_plain else _ASCII_CLASSES.get(member, member)

    return f"[{''.join(map(write, ['', *members], members, [*members[1:], '']))}]"


def _unrolled_size(tokens: list[str]) -> int:
    groups = [0]
    last = 0
    for token in tokens:
        if token == "(":
            groups.append(0)
        elif token == ")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token == "+" or token[0] == "{":
            least, has_range, _ = ("1," if token == "+" else token[1:-1]).partition(",")
            repeated = last * max(int(least.lstrip("0")[:9] or 0) + bool(has_range), 1)
            if repeated > 2**30:
                return repeated
            groups[-1] += repeated - last
            last = repeated
        else:
            last = 1
            groups[-1] += 1
    return sum(groups)
