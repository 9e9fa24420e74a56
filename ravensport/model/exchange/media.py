"""Media types."""

import re
from email.message import Message
from functools import lru_cache

JSON = "application/json"
BYTES = "application/octet-stream"
EVENTS = "text/event-stream"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_JSON = re.compile(r".*[/+.-]json(-[\d.]+)?")
_XML = re.compile(r".*[/+](xml|html)")
_TEXT = re.compile(
    r"text/.*|message/.*|.*[/+.-](json(l|lines|-.*)?|ndjson|xml|yaml|toml|csv|sql|graphql|javascript|ecmascript"
    r"|jwt|sh|urlencoded|diff|patch|markdown|text|raw)"
)


@lru_cache(maxsize=256)
def essence(content_type: str) -> str:
    """The type without its parameters, in lower case."""
    return content_type.partition(";")[0].strip().lower()


@lru_cache(maxsize=256)
def charset(content_type: str) -> str | None:
    message = Message()
    message["Content-Type"] = content_type
    return message.get_content_charset()


@lru_cache(maxsize=256)
def is_json(content_type: str) -> bool:
    return _JSON.fullmatch(essence(content_type)) is not None


def is_markup(content_type: str) -> bool:
    return _XML.fullmatch(essence(content_type)) is not None


@lru_cache(maxsize=256)
def is_text(content_type: str) -> bool:
    return is_json(content_type) or _TEXT.fullmatch(essence(content_type)) is not None
