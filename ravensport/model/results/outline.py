"""JSON taken apart one level at a time, without reading its values, and a short outline of it."""

import re
from collections.abc import Callable
from itertools import islice

import msgspec
from msgspec import Raw

from ravensport.model.documents.exact_json import write
from ravensport.model.problems import shorten

# msgspec refuses half a surrogate pair, so its escape is hidden behind a byte that UTF-8 never has.
_SURROGATE = re.compile(rb"\\ud(?=[89a-f])")
_HIDDEN = b"\\/\xff"
_MAX_KEYS = 40
_LONG_STRING_BYTES = 500

Inside = list[Raw] | dict[str, Raw]

_split = msgspec.json.Decoder(Inside).decode


def unread(text: str) -> Raw:
    """`text` is compact JSON."""
    return Raw(_SURROGATE.sub(lambda _: _HIDDEN, text.encode()))


def text_of(value: Raw) -> str:
    return bytes(value).replace(_HIDDEN, b"\\ud").decode()


def opened(value: Raw) -> Inside | None:
    """None for what has no items."""
    try:
        inside: Inside = _split(value)
    except (ValueError, RecursionError):
        return None
    return inside


def step_to(key: str) -> str:
    """A key as JMESPath writes it."""
    return key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else write(key)


def outline(value: Raw, room: int, look_into: Callable[[Raw], Inside | None]) -> str:
    """As deep as fits, such as `{total, items[30 of {id, user{}}]}`."""
    fitting = ""
    for depth in range(1, 5):
        deeper = _sketch(value, depth, look_into)
        if len(deeper) > room or deeper == fitting:
            break
        fitting = deeper
    return fitting or (shorten(deeper, room) if room > 1 else "")


def _sketch(value: Raw, depth: int, look_into: Callable[[Raw], Inside | None]) -> str:
    inside = look_into(value)
    if isinstance(inside, list):
        holds_objects = inside and memoryview(inside[0])[0] == ord("{")
        each = _sketch(inside[0], depth, look_into) if holds_objects and depth else ""
        return f"[{len(inside)} of {each}]" if each else f"[{len(inside)}]"
    if inside is None:
        return f"({len(value)} bytes)" if len(value) > _LONG_STRING_BYTES else ""
    members = [
        shorten(step_to(key)) + _sketch(item, depth - 1, look_into)
        for key, item in islice(inside.items(), _MAX_KEYS if depth else 0)
    ]
    more = [f"{len(inside) - len(members)} more"] if 0 < len(members) < len(inside) else []
    return f"{{{', '.join([*members, *more])}}}"
