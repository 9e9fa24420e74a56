"""What a call can give to an operation: which of its parameters, and what its body is sent as."""

import re
from dataclasses import replace
from typing import Any

from ravensport.model.exchange import media, slots
from ravensport.model.exchange.encoding import HEADER_NAME
from ravensport.specs.openapi.model import MediaType, RequestBody, SpecParameter
from ravensport.specs.openapi.shapes import Shape, Shapes
from ravensport.specs.openapi.spec import Spec

CONCRETE_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(\s*;[ -z]*)?", re.ASCII)


def is_credential(spec: Spec, parameter: SpecParameter) -> bool:
    if parameter.place == "path":
        return False
    slot = slots.Slot(parameter.place, parameter.name.lower())
    return slots.names_a_credential(parameter.name) or slot in spec.credential_slots


def is_argument(spec: Spec, parameter: SpecParameter) -> bool:
    """Whether a call can give it."""
    name = parameter.name
    if parameter.place == "cookie" or is_credential(spec, parameter):
        return False
    if parameter.place == "header":
        return HEADER_NAME.fullmatch(name) is not None and not slots.is_transport_header(name)
    return not re.search("[{}]", name)


def writable(shape: Shape, shapes: Shapes) -> dict[str, Any]:
    """The properties that a request may hold."""
    return {name: node for name, node in shape.properties.items() if not shapes.of(node).read_only}


def chosen_content(spec: Spec, body: RequestBody) -> tuple[str, MediaType]:
    """The one of its types that a model can fill best, as a type that can be sent."""

    def rank(content_type: str) -> int:
        essence, content = media.essence(content_type), body.contents[content_type]
        is_object = spec.shapes.of(content.schema).is_a("object")
        preferences = (
            essence == media.JSON and not spec.shapes.of(content.schema).is_binary,
            essence == "application/merge-patch+json",
            media.is_json(essence) and not ("json-patch" in essence and is_object),
            essence == media.MULTIPART and bool(file_fields(spec, content)),
            essence == media.FORM,
            essence == media.MULTIPART,
            "*" in essence,
            media.is_text(essence),
            True,
        )
        return preferences.index(True)

    content_type = min(body.contents, key=rank)
    content = body.contents[content_type]
    if not CONCRETE_TYPE.fullmatch(content_type):
        family = content_type.partition("/")[0]
        is_bytes = spec.shapes.of(content.schema).is_binary or family in ("image", "audio", "video")
        guessed = media.BYTES if is_bytes else media.JSON
        content_type = "text/plain" if family == "text" else guessed
    return media.MULTIPART if media.essence(content_type) == media.MULTIPART else content_type, content


def file_fields(spec: Spec, content: MediaType) -> set[str]:
    def is_file(node: Any) -> bool:
        shape = spec.shapes.of(node)
        return shape.is_binary or spec.shapes.of(shape.items).is_binary or node == {}

    return {name for name, node in all_fields(spec, content).items() if is_file(node)}


def all_fields(spec: Spec, content: MediaType) -> dict[str, Any]:
    return with_fields_of_variants(spec, spec.shapes.of(content.schema)).properties


def with_fields_of_variants(spec: Spec, shape: Shape) -> Shape:
    """With every field that one of its alternatives has, required where all of them require it."""
    variants = [spec.shapes.of(variant) for variant in shape.variants]
    if not variants:
        return shape
    written: dict[str, list[Any]] = {}
    for variant in variants:
        for name, node in variant.properties.items():
            written.setdefault(name, []).append(node)
    fields = {
        name: nodes[0] if len(nodes) == 1 or spec.shapes.of(nodes[0]).is_binary else {"anyOf": nodes}
        for name, nodes in written.items()
    }
    required = sorted(set.intersection(*(set(variant.required) for variant in variants)))
    return replace(shape, properties=fields | shape.properties, required=(*shape.required, *required))


def is_api_key(spec: Spec, field: str) -> bool:
    """Other secrets in a form are data, such as those of an account that the call creates."""
    name = field.lower()
    is_scheme = any(slots.Slot(place, name) in spec.credential_slots for place in ("header", "query"))
    return (is_scheme and name != "authorization") or re.sub("[^a-z]", "", name) in ("apikey", "accesstoken")


def filename_field(field: str) -> str:
    """Where a call gives the name of that field's file."""
    return f"{field}_filename"
