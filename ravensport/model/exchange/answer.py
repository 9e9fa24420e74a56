"""What an upstream answered, or why it didn't."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

MAX_BODY_BYTES = 1024 * 1024

Stage = Literal["name", "connection", "tls"]


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    reason: str
    headers: Mapping[str, str]
    """By lower-case name; repeated ones are joined with commas."""
    charset: str | None
    body: bytes
    """Decompressed. Of a long body, only the start."""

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
        self, cause: str, *, sent: bool, status: int | None = None, stage: Stage = "connection"
    ) -> None:
        super().__init__(cause)
        self.sent = sent
        self.status = status
        self.stage = stage
