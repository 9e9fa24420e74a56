"""A spec's words and values, made short and kept on one line."""

import json
import re
from typing import Any

from ravensport.model.exchange.slots import find_tokens, mask_tokens
from ravensport.specs.openapi.parsing import text

_MAX_LITERAL = 200
_LINK = re.compile(r"!?\[([^\[\]]{0,200})\]\([^()\s]{0,400}\)")
_TAG = re.compile(
    r"</?(?:(p|br|ul|ol|li|div)|a|b|i|em|strong|code|span)(?: [^<>]{0,300})?/?>|\*\*(?=\w)|(?<=[\w:.])\*\*"
)
_TEMPLATE_TAG = re.compile(r"\{%[^{}]{0,200}%\}")
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))

_WORD = re.compile(
    r"[Vv][0-9]+(?:alpha|beta)[0-9]*|[A-Z]{2,}s(?![a-z])|[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z]+[0-9]*|[0-9]+"
)


def brief(written: str, limit: int) -> str:
    """Without link targets and markup, and cut at a word."""
    if not (written and limit):
        return ""
    head = written[: 3 * limit + 500]
    plain = _TAG.sub(lambda tag: " " if tag[1] else "", _LINK.sub(r"\1", _TEMPLATE_TAG.sub("", head)))
    ending = "…" if len(head) < len(written) else ""
    return cut_at_word(mask_tokens(one_line(plain)) + ending, limit)


def cut_at_word(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    head = text[:limit]
    sentence_end = max(head.rfind(". "), head.rfind(".\n"))
    if sentence_end > limit // 2:
        return head[: sentence_end + 1]
    return (head.rpartition(" ")[0] or head[:-1]).rstrip(" ,;:\n") + "…" if limit else ""


def one_line(written: str) -> str:
    return " ".join(written.split())


def quoted(value: Any) -> str:
    """As JSON, which TypeScript reads too, with nothing in it that ends a line."""
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", _ENCODER.encode(value))


def is_showable(value: Any) -> bool:
    """Whether a value from the spec is short, valid as JSON, and no token."""
    written = ""
    try:
        for piece in [value] if isinstance(value, str) else _ENCODER.iterencode(value):
            written += piece
            if len(written) > _MAX_LITERAL:
                return False
    except ValueError:
        return False
    return text(written) == written and not (len(written) > 16 and find_tokens(written))


def words_of(name: str) -> list[str]:
    """The ASCII words of a name in any style, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]
