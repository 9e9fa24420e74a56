"""Long lists, searched by name and shown a page at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from ravensport.server.console.visit import Visit

T = TypeVar("T")

_PAGE_SIZE = 25


@dataclass(frozen=True)
class Listing(Generic[T]):
    entries: list[T]
    search: str
    page: int
    pages: int
    is_long: bool


def listing_of(visit: Visit, by_name: Mapping[str, T]) -> Listing[T]:
    search = visit.query.get("q", "").strip()
    names = sorted(name for name in by_name if search.lower() in name)
    pages = math.ceil(len(names) / _PAGE_SIZE) or 1
    page = min(visit.number("page") or 1, pages)
    shown = names[(page - 1) * _PAGE_SIZE :][:_PAGE_SIZE]
    return Listing([by_name[name] for name in shown], search, page, pages, len(by_name) > _PAGE_SIZE // 2)
