"""An endpoint's TypeScript types, with every type that they refer to, nearest first."""

from collections.abc import Collection, Iterator

from ravensport.model.exchange import media
from ravensport.model.exchange.request import CallRefused
from ravensport.model.problems import listing, shorten
from ravensport.specs.explorer.views import messages
from ravensport.specs.explorer.views.catalog import catalog_of
from ravensport.specs.explorer.views.messages import Direction, Message
from ravensport.specs.explorer.views.prose import one_line, over_the_cap
from ravensport.specs.explorer.views.sketch import TooLarge
from ravensport.specs.explorer.views.type_names import TypeNames
from ravensport.specs.explorer.views.type_writer import Style, TypeWriter
from ravensport.specs.openapi.model import Operation
from ravensport.specs.openapi.shapes import Shape
from ravensport.specs.openapi.spec import Spec

_PARTS = ("request", "response", "params")
_MAX_MISFITS = 8
_STRING = Shape(types=("string",))
_NO_PROSE = "// To fit the response cap, most descriptions are left out.\n"
_CUT = "// To fit the response cap, the deepest inline types and the longest enums are widened.\n"
_UNKNOWN = "// To fit the response cap, these are left unknown. api_schema shows them.\n"

Root = tuple[str, Direction, Shape]


def render_types(
    spec: Spec,
    operation: Operation,
    *,
    include: Collection[str],
    name_prefix: str,
    docs: bool,
    max_chars: int,
) -> str:
    if unknown := [part for part in include if part not in _PARTS]:
        raise CallRefused(f"include takes {listing(_PARTS)}, and not {listing(unknown, 5)}.")
    roots = list(_roots(spec, operation, include))
    heading = f"// Types for {shorten(one_line(operation.key), 300)}\n"
    if not roots:
        parts = " or ".join(part for part in _PARTS if part in include)
        heading += f"// It has no {parts or 'chosen'} types.\nexport {{}};\n"
    room = max_chars - len(heading + _NO_PROSE + _CUT + _UNKNOWN)
    for style, may_leave_unknown in _styles(docs):
        module = _Module(spec, style, TypeNames(name_prefix), room, may_leave_unknown)
        try:
            declarations = module.write(operation.operation_id or operation.key.lower(), roots)
        except TooLarge:
            continue
        if docs and not style.named_prose:
            heading += _NO_PROSE
        if module.is_cut:
            heading += _CUT
        return heading + declarations
    raise over_the_cap(max_chars)


def _styles(docs: bool) -> Iterator[tuple[Style, bool]]:
    """From whole to least. The prose of named types goes before any type does."""
    if docs:
        yield Style(docs, prose=400, named_prose=400), False
        yield Style(docs, prose=160, named_prose=80), False
        yield Style(docs, prose=120), True
    yield Style(docs, prose=0), True
    for nesting in (12, 5, 3, 2, 1, 0):
        yield Style(docs, prose=0, nesting=nesting, choices=20), True


def _roots(spec: Spec, operation: Operation, include: Collection[str]) -> Iterator[Root]:
    if "params" in include and (groups := messages.parameter_groups(spec, operation)):
        required = tuple(argument for argument, group in groups.items() if group.required)
        yield "Params", "request", Shape(types=("object",), properties=dict(groups), required=required)
    if "request" in include and (body := messages.request_body(spec, operation)) and body.shape:
        yield "Request", "request", _STRING if body.is_text else body.shape
    answers = messages.successes(spec, operation).values() if "response" in include else ()
    if shapes := [_received(answer, answer.shape) for answer in answers if answer.shape]:
        yield "Response", "response", shapes[0] if len(shapes) == 1 else Shape(variants=tuple(shapes))


def _received(answer: Message, shape: Shape) -> Shape:
    is_text = answer.content_type.startswith("text/") and not media.is_json(answer.content_type)
    return _STRING if is_text and not (shape.types or shape.variants) else shape


class _Module:
    """Keeps room for an `unknown` alias of each type that is mentioned and not yet declared."""

    def __init__(
        self, spec: Spec, style: Style, names: TypeNames, room: int, may_leave_unknown: bool
    ) -> None:
        self._spec = spec
        self._catalog = catalog_of(spec)
        self._style = style
        self._names = names
        self._room = room
        self._may_leave_unknown = may_leave_unknown
        self._claimed: dict[tuple[int, Direction], str] = {}
        self._mentioned: dict[str, tuple[int, Direction]] = {}
        self._queue: list[str] = []
        self.is_cut = False

    def write(self, stem: str, roots: list[Root]) -> str:
        if self._room < 0:
            raise TooLarge
        names = [self._names.claim(stem, suffix) for suffix, _, _ in roots]
        declared = [
            self._declare(name, shape, direction, is_definition=False)
            for name, (_, direction, shape) in zip(names, roots, strict=True)
        ]
        left: list[str] = []
        for name in self._queue:
            if len(left) < _MAX_MISFITS and (definition := self._define(name)):
                declared.append(definition)
            else:
                left.append(_alias(name))
        return "".join([*declared, _UNKNOWN, *left] if left else declared)

    def _define(self, name: str) -> str | None:
        origin, direction = self._mentioned[name]
        shape = self._spec.shapes.of(self._catalog.targets[origin][1])
        try:
            return self._declare(name, shape, direction, is_definition=True)
        except TooLarge:
            if not self._may_leave_unknown:
                raise
            return None

    def _declare(self, name: str, shape: Shape, direction: Direction, *, is_definition: bool) -> str:
        new: dict[str, tuple[int, Direction]] = {}

        def name_for(origin: int) -> str:
            # A schema with read-only or write-only fields is one type in a request and another in a response.
            key: tuple[int, Direction] = (origin, direction if origin in self._catalog.one_way else "both")
            if key not in self._claimed:
                suffix = "Input" if key[1] == "request" else ""
                self._claimed[key] = self._names.claim(self._catalog.targets[origin][0], suffix)
            if self._claimed[key] not in self._mentioned:
                new[self._claimed[key]] = key
            return self._claimed[key]

        room = self._room + (len(_alias(name)) if is_definition else 0)
        writer = TypeWriter(self._spec, direction, self._style, room, name_for)
        declaration = writer.declaration(name, shape, is_definition=is_definition)
        room -= len(declaration) + sum(len(_alias(other)) for other in new)
        if room < 0:
            raise TooLarge
        self._room = room
        self._mentioned |= new
        self._queue += new
        self.is_cut |= writer.is_cut
        return declaration


def _alias(name: str) -> str:
    return f"export type {name} = unknown;\n"
