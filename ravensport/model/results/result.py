"""What a tool call gives back."""

import base64
import hashlib
from typing import Any

from msgspec import Struct

PDF = "application/pdf"

_WITHOUT_AUDIO = "2024-11-05"


class Media(Struct, frozen=True):
    """An image, a sound or a PDF."""

    media_type: str
    content: bytes

    def as_mcp(self, *, has_audio: bool) -> dict[str, Any]:
        kind, data = self.media_type.partition("/")[0], base64.b64encode(self.content).decode()
        if kind == "image" or (kind == "audio" and has_audio):
            return {"type": kind, "data": data, "mimeType": self.media_type}
        name = hashlib.sha256(self.content).hexdigest()[:12] + (".pdf" if self.media_type == PDF else "")
        resource = {"uri": f"answer:///{name}", "mimeType": self.media_type, "blob": data}
        return {"type": "resource", "resource": resource}


class Result(Struct, frozen=True):
    content: str | Media
    notes: tuple[str, ...] = ()
    is_error: bool = False

    @property
    def length(self) -> int:
        """The characters that count against a budget, with a line break before each note."""
        own = len(self.content) if isinstance(self.content, str) else 0
        return own + sum(map(len, self.notes)) + len(self.notes)

    def as_mcp(self, version: str = "") -> dict[str, Any]:
        """The result of `tools/call`."""
        if isinstance(self.content, Media):
            blocks = [self.content.as_mcp(has_audio=version != _WITHOUT_AUDIO)]
        else:
            blocks = [{"type": "text", "text": self.content}]
        if self.notes:
            blocks.append({"type": "text", "text": "\n".join(self.notes)})
        return {"content": blocks, "isError": self.is_error}
