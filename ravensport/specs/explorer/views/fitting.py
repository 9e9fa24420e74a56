"""Finds the most detail at which some schemas fit their room."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ravensport.model.exchange.encoding import as_json
from ravensport.specs.explorer.views.messages import Direction
from ravensport.specs.explorer.views.outline import outline
from ravensport.specs.explorer.views.sketch import Detail, Sketch, Sketcher, TooLarge
from ravensport.specs.openapi.shapes import Shape
from ravensport.specs.openapi.spec import Spec

Mode = Literal["outline", "json"]


@dataclass(frozen=True, slots=True)
class Fitted:
    sketches: dict[str, Sketch]
    detail: Detail
    size: int
    shown: set[int]
    is_cut: bool


def fit(
    spec: Spec,
    shapes: Mapping[str, Shape],
    direction: Direction,
    attempts: Iterable[tuple[Detail, int]],
    mode: Mode,
    shown: Iterable[int] = (),
) -> Fitted | None:
    """The first attempt whose text is within the room that it is paired with."""
    for detail, room in attempts:
        sketcher = Sketcher(spec, direction, detail, room, shown)
        try:
            sketches = {key: sketcher.sketch(shape) for key, shape in shapes.items()}
        except TooLarge:
            continue
        size = sum(
            len(outline(sketch) if mode == "outline" else as_json(sketch)) for sketch in sketches.values()
        )
        if size <= room:
            return Fitted(sketches, detail, size, sketcher.shown, sketcher.is_cut)
    return None


def shallower(detail: Detail) -> Iterator[Detail]:
    """One level less at a time, down to the fields at the top."""
    return (replace(detail, depth=depth) for depth in range(detail.depth, 0, -1))


def last_resorts() -> Sequence[Detail]:
    """For a schema whose top level alone is too much."""
    narrow = [Detail(1, width=width, choices=min(width // 10, 20)) for width in (1000, 300, 100, 30, 10, 3)]
    return [Detail(1), *narrow, Detail(0, width=0, choices=0, has_constraints=False)]


def shortened(asked: int, detail: Detail) -> str:
    """How an answer falls short of the depth that was asked for, if it does."""
    if not detail.has_types:
        return f"to depth {detail.depth}, where fields are only named"
    return f"to depth {detail.depth}" if detail.depth < asked else ""
