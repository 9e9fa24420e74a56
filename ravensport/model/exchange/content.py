"""An answer's body as what a model can be shown: redacted text within its limits, or an image."""

import base64
import codecs
import json
import re
from contextlib import suppress
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from ravensport.model.exchange import media
from ravensport.model.exchange.answer import MAX_BODY_BYTES, Answer
from ravensport.model.exchange.narrowing import MAX_NARROWED_BYTES, Narrowed, Narrowing, narrow
from ravensport.model.exchange.redaction import Redactor

_IMAGE_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
# Codecs that no server means as a charset. They yield lone surrogates, or take quadratic time.
_NOT_CHARSETS = frozenset({"idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7"})
_ASK_FOR_LESS = "Ask for less, with the API's paging or field selection."


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    content: bytes


class Content(Struct, frozen=True):
    value: str | Image
    notes: tuple[str, ...] = ()
    narrowed: Narrowed | None = None
    """Set if the body was JSON that could be narrowed."""
    is_json: bool = False
    """Whether `value` is known to be one whole JSON text."""


def read_limit(narrowing: Narrowing | None) -> int:
    return MAX_NARROWED_BYTES if narrowing else MAX_BODY_BYTES


def read_content(answer: Answer, redactor: Redactor, narrowing: Narrowing | None = None) -> Content:
    if narrowing and (file := _file_within(answer, narrowing.base64_field)):
        answer, narrowing = file, Narrowing(max_chars=narrowing.max_chars) if narrowing.max_chars else None
    text = _text(answer, redactor, read_limit(narrowing))
    if text is None:
        return Content((answer.is_success and _image(answer, redactor)) or _describe_binary(answer, redactor))
    if narrowing and text:
        return _narrowed(text, answer, redactor, narrowing)
    is_cut = bool(text) and len(answer.body) > MAX_BODY_BYTES
    return Content(text, (f"The answer was cut at the limit of 1 MB. {_ASK_FOR_LESS}",) if is_cut else ())


def _file_within(answer: Answer, field: str | None) -> Answer | None:
    """The answer as if the API had sent the file itself. None if that field holds no file."""
    if field and answer.is_success:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            encoded = "".join(json.loads(answer.body)[field].split())
            return replace(answer, headers={}, body=base64.b64decode(encoded, validate=True))
    return None


def _narrowed(text: str, answer: Answer, redactor: Redactor, narrowing: Narrowing) -> Content:
    # The paths are those of a success, and would hide an error's reason.
    narrowing = narrowing if answer.is_success else Narrowing(max_chars=narrowing.max_chars)
    is_whole = len(answer.body) <= MAX_NARROWED_BYTES
    notes = []
    written = None
    if narrowed := narrow(text, narrowing) if is_whole else None:
        # Again, because reading it has undone one layer of escapes, in the keys that the notes name too.
        written = narrowed.text
        text = narrowed.text = redactor.redact(written)
        narrowed.available = [redactor.redact(path) for path in narrowed.available]
        narrowed.arrays = {redactor.redact(path): length for path, length in narrowed.arrays.items()}
    elif narrowing.fields or narrowing.max_items:
        reason = "is not JSON" if is_whole else f"is over the limit of {MAX_NARROWED_BYTES >> 20} MB"
        notes.append(f"The answer {reason}, so it was not narrowed.")
    if narrowing.max_chars and len(text) > narrowing.max_chars:
        text = text[: narrowing.max_chars]
        notes.append(f"The answer was cut at {narrowing.max_chars:,} characters. {_ASK_FOR_LESS}")
    if len(encoded := text.encode()) > MAX_BODY_BYTES:
        text = encoded[:MAX_BODY_BYTES].decode(errors="ignore")
        notes.append(f"The answer was cut at the limit of 1 MB. {_ASK_FOR_LESS}")
    return Content(text, tuple(notes), narrowed, is_json=text == written)


def _text(answer: Answer, redactor: Redactor, limit: int) -> str | None:
    """The body as redacted text, cut on a character at the limit; None if it is binary."""
    content_type = answer.headers.get("content-type")
    declares_text = content_type is not None and media.is_text(content_type)
    if content_type and answer.body and not declares_text and (not answer.charset or _image_type(answer)):
        return None
    codec = _codec(answer.charset)
    text = answer.body.decode(codec, "replace")
    cut = None
    if len(answer.body) > limit:
        # A character that the limit splits decodes to a replacement mark.
        cut = len(answer.body[:limit].decode(codec, "replace").removesuffix("\ufffd"))
    # Bytes are far quicker to search than text beyond Latin-1.
    has_nul = b"\x00" in answer.body and "\x00" in text
    if not declares_text and (has_nul or "\ufffd" in text[:cut]):
        return None
    # A NUL between the letters, as in mislabelled UTF-16, must not hide a secret.
    if has_nul and redactor.finds_secret(joined := text.replace("\x00", "")):
        return redactor.redact(joined, len(text[:cut].replace("\x00", "")))
    return redactor.redact(text, cut, utf8=answer.body if codec == "utf-8" else None)


def _codec(charset: str | None) -> str:
    try:
        codec = codecs.lookup(charset or "utf-8").name
        # Fails for a codec that yields no text, such as hex.
        b" ".decode(codec, "replace")
    except (LookupError, ValueError):
        return "utf-8"
    return "utf-8" if codec in _NOT_CHARSETS else codec


def _image_type(answer: Answer) -> str | None:
    """By its first bytes, because a client refuses an image whose declared type is wrong."""
    return next((name for name, start in _IMAGE_SIGNATURES.items() if start.match(answer.body)), None)


def _image(answer: Answer, redactor: Redactor) -> Image | None:
    media_type = _image_type(answer)
    if not media_type or _is_part(answer) or len(answer.body) > MAX_BODY_BYTES:
        return None
    return None if redactor.finds_secret(answer.body.decode("latin-1")) else Image(media_type, answer.body)


def _is_part(answer: Answer) -> bool:
    whole = f"/{len(answer.body)}"
    return answer.status == 206 and not answer.headers.get("content-range", "").endswith(whole)


def _describe_binary(answer: Answer, redactor: Redactor) -> str:
    content_type = redactor.redact(answer.headers.get("content-type", "no declared type"))
    length = answer.headers.get("content-length", "")
    if len(answer.body) <= MAX_BODY_BYTES:
        size = f"{len(answer.body)} bytes"
    elif length.isdecimal() and "content-encoding" not in answer.headers:
        size = f"{length} bytes"
    else:
        size = "over 1 MB"
    return f"The answer is binary ({content_type}, {size}) and cannot be shown."
