"""A tool's arguments as a schema that is small enough for every client."""

import heapq
import json
from typing import Any

from ravensport.model.exchange.slots import mask_tokens
from ravensport.model.manifest.model import RESULT_FIELDS
from ravensport.model.manifest.rules.client_limits import MAX_SCHEMA_BYTES
from ravensport.model.manifest.schemas import Schema
from ravensport.model.problems import listing, shorten
from ravensport.model.results.shaping import FIELDS_SCHEMA
from ravensport.specs.convert.mapping import Argument, RequestMapping
from ravensport.specs.convert.names import ArgumentNames, hides
from ravensport.specs.convert.schemas import DETAILS, SchemaWriter
from ravensport.specs.openapi.shapes import Shapes

_LEAST = len(DETAILS) - 1
_NAMES_BYTES = 1500
# For the words around the unlisted names, and for the descriptions of required arguments.
_SPARE_BYTES = 500
# A required argument is trimmed only once it is this many times the size of an optional one.
_REQUIRED_WORTH = 3


def input_schema(arguments: list[Argument], writer: SchemaWriter) -> Schema:
    properties = {found.name: _property(found, writer) for found in arguments}
    required = [argument.name for argument in arguments if argument.required]
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


def _property(argument: Argument, writer: SchemaWriter) -> Schema:
    schema = writer.argument(
        argument.schema,
        argument.description,
        carries_null=argument.carries_null,
        has_files=argument.has_files,
    )
    if hides(argument.name, argument.wire_name):
        own = mask_tokens(f"The API's '{shorten(argument.wire_name)}'.")
        schema["description"] = f"{own} {schema.get('description', '')}".strip()
    return schema


class FittedInput:
    """The largest arguments lose detail first. If that is not enough, optional ones go unlisted."""

    def __init__(self, shapes: Shapes, mapping: RequestMapping, level: int, *, selectable: bool) -> None:
        self._shapes = shapes
        self._arguments = mapping.arguments
        self._limit = MAX_SCHEMA_BYTES - 1 - selectable * _size({RESULT_FIELDS: FIELDS_SCHEMA})
        self._level = level
        self.writer = writer = SchemaWriter(shapes, DETAILS[level])
        self.request = mapping.request
        self.schema = input_schema(mapping.arguments, writer)
        if self._excess <= 0:
            return
        writer.is_trimmed = True
        whole = dict(self._properties)
        self._properties.update({found.name: self._at(found, _LEAST) for found in self._arguments})
        if self._excess <= 0:
            self._properties.update(whole)
        else:
            self._unlist()
            self._properties.update(
                {found.name: whole[found.name] for found in self._listed if found.required}
            )
        self._trim_largest()

    @property
    def _properties(self) -> dict[str, Schema]:
        properties: dict[str, Schema] = self.schema["properties"]
        return properties

    @property
    def _listed(self) -> list[Argument]:
        return [found for found in self._arguments if found.name in self._properties]

    @property
    def _excess(self) -> int:
        return _size(self.schema) - self._limit

    def _at(self, argument: Argument, level: int) -> Schema:
        return _property(argument, SchemaWriter(self._shapes, DETAILS[level]))

    def _trim_largest(self) -> None:
        arguments, excess = self._listed, self._excess

        def entry(number: int, level: int) -> tuple[float, int, int]:
            found = arguments[number]
            size = _size(self._properties[found.name])
            return -size / (_REQUIRED_WORTH if found.required else 1), number, level

        least = {found.name: self._at(found, _LEAST) for found in arguments}
        waiting = sorted(entry(number, self._level) for number in range(len(arguments)))
        while excess > 0 and waiting:
            _, number, level = heapq.heappop(waiting)
            name = arguments[number].name
            if self._properties[name] != least[name]:
                excess -= _size(self._properties[name])
                self._properties[name] = self._at(arguments[number], level + 1)
                excess += _size(self._properties[name])
                heapq.heappush(waiting, entry(number, level + 1))

    def _unlist(self) -> None:
        if self._body_outweighs_the_rest():
            self._take_body_whole()
        optional = sorted(filter(self._can_go_unlisted, self._listed), key=_rarity)
        excess, unlisted = self._excess, []
        excess += _NAMES_BYTES + _SPARE_BYTES if excess > 0 else 0
        while excess > 0 and optional:
            unlisted.append(found := optional.pop())
            excess -= _size({found.name: self._properties.pop(found.name)})
        by_place = {
            place: [found.wire_name for found in reversed(unlisted) if found.place == place]
            for place in ("query", "field")
        }
        share = min(_NAMES_BYTES, _NAMES_BYTES - excess) // max(1, sum(map(bool, by_place.values())))
        if names := by_place["query"]:
            self._gather_query(names, share)
        if names := by_place["field"]:
            self.schema["additionalProperties"] = True
            self.schema["description"] = f"Also takes these fields of the body: {_within(names, share)}."

    def _can_go_unlisted(self, argument: Argument) -> bool:
        needed_if_sent = self.request.get("optionalBody", {}).get("required", ())
        if argument.required or argument.name in (*needed_if_sent, *self.request.get("defaults", ())):
            return False
        if argument.place == "field":
            return self.request["bodyMode"] == "arguments" and not argument.has_files
        sent = self.request.get("query", {}).get(argument.wire_name) if argument.place == "query" else None
        placeholder = f"{{{argument.name}}}"
        is_list = self._shapes.possible_types(argument.schema) == {"array"}
        return sent == placeholder or (is_list and sent == _exploded(placeholder))

    def _gather_query(self, names: list[str], room: int) -> None:
        name = self._free_name("other_query")
        gone = set(names)
        query = {key: value for key, value in self.request["query"].items() if key not in gone}
        self.request = self.request | {"query": query | {name: _exploded(f"{{{name}}}")}}
        description = f"More query parameters, by name: {_within(names, room)}."
        self._properties[name] = {"type": "object", "description": description}

    def _body_outweighs_the_rest(self) -> bool:
        """Only of a template that does nothing but name its fields: that has no place for unlisted ones."""
        fields = [found for found in self._arguments if found.place == "field"]
        return (
            self.request.get("body") == {found.wire_name: f"{{{found.name}}}" for found in fields}
            and not any(found.has_files or found.name in self.request.get("defaults", ()) for found in fields)
            and _size({found.name: self._properties[found.name] for found in fields}) > self._limit // 2
        )

    def _take_body_whole(self) -> None:
        fields = [found for found in self._arguments if found.place == "field"]
        name = self._free_name("body")
        for found in fields:
            del self._properties[found.name]
        request = dict(self.request)
        if_sent = request.pop("optionalBody", None)
        needed_if_sent = (if_sent or {}).get("required", ())
        needed = [found.wire_name for found in fields if found.required or found.name in needed_if_sent]
        optional = [found.wire_name for found in fields if found.wire_name not in needed]
        sentences = [
            mask_tokens(f"Requires {listing(needed, len(needed))}.") if needed else "",
            f"Takes {_within(optional, _NAMES_BYTES)}." if optional else "",
        ]
        self._properties[name] = {"type": "object", "description": " ".join(filter(None, sentences))}
        still_required = (other for other in self.schema.get("required", ()) if other in self._properties)
        self.schema["required"] = [*still_required, *[name] * (if_sent is None)]
        self.request = request | {"body": f"{{{name}}}"}

    def _free_name(self, wanted: str) -> str:
        names = ArgumentNames([])
        for taken in {*(found.name for found in self._arguments), *self.request.get("query", ())}:
            names.take(taken, "")
        return names.take(wanted, "the")


def _rarity(argument: Argument) -> tuple[bool, int]:
    """Refinements such as name__startswith are needed less than plain names, and long names than short."""
    return "__" in argument.wire_name or not argument.wire_name.isidentifier(), len(argument.name)


def _exploded(placeholder: str) -> dict[str, Any]:
    return {"value": placeholder, "style": "form", "explode": True}


def _within(names: list[str], room: int) -> str:
    """As many of the names as there are bytes for."""
    count = 0
    while count < len(names) and (room := room - _size(names[count])) >= 0:
        count += 1
    more = [f"{len(names) - count} more, as the API documents them"] if names[count:] else []
    return mask_tokens(", ".join([*names[:count], *more]))


def _size(value: Any) -> int:
    """With a space after each comma and colon, as a client may write it."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
