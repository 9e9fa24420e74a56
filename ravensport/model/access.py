"""What a key or a grant may do, and when a person must approve."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, field_validator

from ravensport.model.documents.models import Strict

ApprovalMode = Literal["none", "destructive", "write"]
KeyName = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]

_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
_RATE = re.compile(rf"([1-9][0-9]{{0,8}}) ?/ ?({'|'.join(_PERIODS)})s?")
_PATTERN = re.compile(r"[A-Za-z0-9_*?-]{1,94}")


class Scopes(Strict):
    read_only: bool = Field(False, description="Only tools that change nothing.")
    tools: Annotated[list[str], Field(min_length=1, max_length=200)] | None = Field(
        None, description="Only tools with one of these names, in which * stands for any text."
    )
    rate_limit: str | None = Field(None, description="The most calls, such as 60/minute.")

    @field_validator("tools")
    @classmethod
    def _check_patterns(cls, patterns: list[str] | None) -> list[str] | None:
        if not all(map(_PATTERN.fullmatch, patterns or ())):
            raise ValueError("Each of tools is one tool's name, which may hold * and ?, such as list_*.")
        return patterns

    @field_validator("rate_limit")
    @classmethod
    def _check_rate(cls, rate: str | None) -> str | None:
        if rate is not None and not _RATE.fullmatch(rate):
            raise ValueError(
                "Write a rate limit as calls per second, minute, hour or day, such as 60/minute."
            )
        return rate

    @cached_property
    def rate(self) -> tuple[int, int] | None:
        """The calls, and the seconds that they are counted over."""
        match = _RATE.fullmatch(self.rate_limit or "")
        return (int(match[1]), _PERIODS[match[2]]) if match else None

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.read_only, *(self.tools or ()), self.rate_limit))

    def allows(self, tool: str, *, is_read_only: bool) -> bool:
        is_named = self.tools is None or any(fnmatchcase(tool, pattern) for pattern in self.tools)
        return is_named and (is_read_only or not self.read_only)

    def describe(self) -> str:
        parts = ("read-only" if self.read_only else "", ", ".join(self.tools or ()), self.rate_limit)
        return "; ".join(filter(None, parts)) or "all tools"


UNLIMITED = Scopes()
