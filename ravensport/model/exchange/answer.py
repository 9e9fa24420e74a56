"""What an upstream answered, or why it didn't."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from ravensport.model.exchange import media
from ravensport.model.exchange.redaction import Redactor

MAX_BODY_BYTES = 1024 * 1024

Stage = Literal["name", "connection", "tls"]


class Answer(Struct, frozen=True):
    status: int
    reason: str
    headers: Mapping[str, str]
    """By lower-case name; repeated ones are joined with commas."""
    body: bytes
    """Decompressed. Of a long body, only the start."""
    redactor: Redactor
    """Knows each secret that the request carried."""
    seconds: float = 0
    advice: str | None = None
    """What the gateway has to add about the route's credential."""

    @property
    def charset(self) -> str | None:
        return media.charset(self.headers.get("content-type", ""))

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_error(self) -> bool:
        """Not Modified is what a conditional request hopes for."""
        return not self.is_success and self.status != 304

    @property
    def is_redirect(self) -> bool:
        return 300 <= self.status < 400 and self.is_error and "location" in self.headers


class NoAnswer(Exception):
    """The exchange failed. `sent` is false only if the request surely never left."""

    def __init__(
        self,
        cause: str,
        *,
        sent: bool,
        status: int | None = None,
        stage: Stage = "connection",
        seconds: float = 0,
    ) -> None:
        super().__init__(cause)
        self.sent = sent
        self.status = status
        self.stage = stage
        self.seconds = seconds
