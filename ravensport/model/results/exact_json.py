"""Reads and writes JSON so that every number keeps its digits."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

NOT_JSON: Any = object()

_NEEDLESS_ESCAPE = re.compile(r"\\[u/]")


class _Spelled(float):
    """A number that would not be written back as it came."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


_Spelled.__name__ = "float"  # JMESPath knows a number by the name of its class.
_encode = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.text)).encode


def parse(text: str) -> Any:
    """The value, or `NOT_JSON`. NaN and Infinity, which some servers send, become strings."""
    try:
        return _decoder.decode(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return NOT_JSON


def write(value: Any) -> str:
    """Compact, and with no escape that JSON can do without."""
    try:
        return _encode(value).decode()
    except UnicodeEncodeError:
        # Somewhere within is half a surrogate pair, which only an escape can say.
        if isinstance(value, list):
            return f"[{','.join(map(write, value))}]"
        if isinstance(value, dict):
            return f"{{{','.join(f'{write(key)}:{write(item)}' for key, item in value.items())}}}"
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def compact(text: str) -> str | None:
    """The text as `write` would give it. None if it is not JSON."""
    if not _NEEDLESS_ESCAPE.search(text):
        with suppress(ValueError, RecursionError):
            return msgspec.json.format(text, indent=-1)
    return None if (value := parse(text)) is NOT_JSON else write(value)


def _integer(text: str) -> float:
    return int(text) if len(text) < 100 and text != "-0" else _Spelled(text)


def _number(text: str) -> float:
    return number if "e" not in text and repr(number := float(text)) == text else _Spelled(text)


_decoder = json.JSONDecoder(parse_float=_number, parse_int=_integer, parse_constant=str)
