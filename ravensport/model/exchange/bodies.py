"""Request bodies. Each keeps its structure, so that a route can add its credential as one more field."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ravensport.model.documents import exact_json
from ravensport.model.exchange import media
from ravensport.model.exchange.encoding import Pairs, join_pairs, with_pair


@dataclass(frozen=True)
class JsonBody:
    content_type: str
    value: Any
    is_graphql: bool = False

    @cached_property
    def content(self) -> bytes:
        return exact_json.write(self.value).encode()

    def with_field(self, name: str, value: str) -> "JsonBody | None":
        if not isinstance(self.value, dict):
            return None
        others = {key: item for key, item in self.value.items() if key.lower() != name.lower()}
        return replace(self, value={**others, name: value})


@dataclass(frozen=True)
class FormBody:
    content_type: str
    pairs: Pairs

    @cached_property
    def content(self) -> bytes:
        return join_pairs(self.pairs).encode()

    def with_field(self, name: str, value: str) -> "FormBody":
        return replace(self, pairs=with_pair(self.pairs, name, value))


@dataclass(frozen=True, slots=True)
class FormPart:
    name: str
    content: bytes
    content_type: str | None = None
    filename: str | None = None

    def encode(self) -> bytes:
        head = f'Content-Disposition: form-data; name="{_quoted(self.name)}"'
        if self.filename is not None:
            head += f'; filename="{_quoted(self.filename)}"'
        if self.content_type:
            head += f"\r\nContent-Type: {self.content_type}"
        return f"{head}\r\n\r\n".encode() + self.content


@dataclass(frozen=True)
class MultipartBody:
    parts: tuple[FormPart, ...]

    @cached_property
    def _boundary(self) -> str:
        # No content can contain its own digest, and the same call always gives the same bytes.
        return hashlib.sha256(b"".join(part.encode() for part in self.parts)).hexdigest()[:40]

    @property
    def content_type(self) -> str:
        return f"{media.MULTIPART}; boundary={self._boundary}"

    @cached_property
    def content(self) -> bytes:
        delimiter = f"--{self._boundary}".encode()
        parts = (b"%b\r\n%b\r\n" % (delimiter, part.encode()) for part in self.parts)
        return b"".join(parts) + delimiter + b"--\r\n"

    def with_field(self, name: str, value: str) -> "MultipartBody":
        others = (part for part in self.parts if part.name.lower() != name.lower())
        return MultipartBody((*others, FormPart(name, value.encode())))


@dataclass(frozen=True)
class RawBody:
    content_type: str
    content: bytes

    def with_field(self, name: str, value: str) -> None:
        return None


Body = JsonBody | FormBody | MultipartBody | RawBody


def is_form(content_type: str) -> bool:
    return media.essence(content_type) in (media.FORM, media.MULTIPART)


def _quoted(name: str) -> str:
    """As browsers write a name, and with the backslash that some parsers take for an escape."""
    return name.translate({0x22: "%22", 0x0D: "%0D", 0x0A: "%0A", 0x5C: "%5C"})
