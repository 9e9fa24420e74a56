"""What a call can give to an operation: which of its parameters, and what its body is sent as."""

import re
from dataclasses import replace
from typing import Any, Literal

from ravensport.model.exchange import media, slots
from ravensport.model.exchange.bodies import is_form
from ravensport.model.exchange.encoding import HEADER_NAME
from ravensport.specs.openapi.model import MediaType, RequestBody, SpecParameter
from ravensport.specs.openapi.shapes import Shape
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.sources.graphql import VARIABLE

CONCRETE_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(\s*;[ -z]*)?", re.ASCII)


def is_credential(spec: Spec, parameter: SpecParameter) -> bool:
    if parameter.place == "path" or parameter.style == VARIABLE:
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


class SentBody:
    """A body in the one of its types that a model can fill best."""

    def __init__(self, spec: Spec, body: RequestBody) -> None:
        declared, self.content = min(body.contents.items(), key=lambda offer: _rank(spec, *offer))
        self.shape = spec.shapes.of(self.content.schema)
        self.merged = _with_fields_of_variants(spec, self.shape)
        """Its shape, with the fields of its alternatives too."""
        self.chosen_type = _concrete(declared, self.shape)
        """As the spec offers it. Of the multipart types, only a form can be sent."""
        is_multipart = self.chosen_type.lower().startswith("multipart/")
        self.content_type = media.MULTIPART if is_multipart else self.chosen_type
        self.files = file_fields(spec, self.content) if is_multipart else set()

    @property
    def kind(self) -> Literal["form", "json", "text", "bytes"]:
        if is_form(self.content_type):
            return "form"
        if media.is_json(self.content_type):
            return "json"
        return "text" if media.is_text(self.content_type) else "bytes"


def _rank(spec: Spec, content_type: str, content: MediaType) -> int:
    essence, shape = media.essence(content_type), spec.shapes.of(content.schema)
    preferences = (
        essence == media.JSON and not shape.is_binary,
        essence == "application/merge-patch+json",
        media.is_json(essence) and not ("json-patch" in essence and shape.is_a("object")),
        essence == media.MULTIPART and bool(file_fields(spec, content)),
        essence == media.FORM,
        essence == media.MULTIPART,
        "*" in essence,
        media.is_text(essence),
        True,
    )
    return preferences.index(True)


def _concrete(content_type: str, shape: Shape) -> str:
    family = content_type.partition("/")[0]
    if CONCRETE_TYPE.fullmatch(content_type):
        return media.MULTIPART if media.essence(content_type) == media.MULTIPART else content_type
    if family == "text":
        return "text/plain"
    return media.BYTES if shape.is_binary or family in ("image", "audio", "video") else media.JSON


def file_fields(spec: Spec, content: MediaType) -> set[str]:
    def is_file(node: Any) -> bool:
        shape = spec.shapes.of(node)
        return shape.is_binary or spec.shapes.of(shape.items).is_binary or node == {}

    fields = _with_fields_of_variants(spec, spec.shapes.of(content.schema)).properties
    return {name for name, node in fields.items() if is_file(node)}


def _with_fields_of_variants(spec: Spec, shape: Shape) -> Shape:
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
