"""What a call can give to an operation: which of its parameters, and what its body is sent as."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal

from ravensport.model.exchange import media, slots
from ravensport.model.exchange.bodies import is_form
from ravensport.model.exchange.encoding import HEADER_NAME
from ravensport.specs.openapi.model import (
    MediaType,
    PropertyEncoding,
    RequestBody,
    SpecOperation,
    SpecParameter,
)
from ravensport.specs.openapi.parsing import text
from ravensport.specs.openapi.shapes import MAX_EXAMPLES, Shape
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.prose import is_showable
from ravensport.specs.sources.graphql import VARIABLE

CONCRETE_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(\s*;[ -z]*)?", re.ASCII)


# Alone, such a name is as often data. Its description, or its place, has to tell.
_TOKEN_NAME = re.compile(r"(x[_-]?)?((user|session|app|id)[_-]?)?(token|auth|jwt)", re.IGNORECASE)
_SAYS_CREDENTIAL = re.compile(
    r"\W*((an?|the|your|valid|user'?s?|personal|secret) )*"
    r"(authenticat\w+|authori[sz]ation|auth|oauth ?2?(\.0)?|api|access|bearer|session)"
    r"[ -](access )?(token|key|secret)\b"
    r"(?! (to|that|which|being) (?!authenticate|authori[sz]e|use|access))",
    re.IGNORECASE,
)
_WHOSE = re.compile(
    r" (used )?(for|of|from) (?!authenticat|authori[sz]|th(e|is) (api|request))", re.IGNORECASE
)


def is_credential(spec: Spec, parameter: SpecParameter) -> bool:
    name, place = parameter.name, parameter.place
    if place == "path" or parameter.style == VARIABLE:
        return False
    if slots.names_a_credential(name) or slots.Slot(place, name.lower()) in spec.credential_slots:
        return True
    if place == "cookie":
        return slots.names_a_session(name)
    if not slots.names_a_secret(name):
        return False
    description = parameter.description or spec.shapes.of(parameter.schema).description
    is_everywhere = parameter.required and name.lower() in spec.ubiquitous
    if _TOKEN_NAME.fullmatch(name) and (place == "header" or is_everywhere):
        return not re.search(r"\b(pag(e|ing|ination)|cursor)\b", description.lower())
    return _is_described_as_credential(name, description, place == "header")


def _is_described_as_credential(name: str, description: str, is_header: bool = False) -> bool:
    return (is_header or slots.may_name_a_credential(name)) and bool(_SAYS_CREDENTIAL.match(description))


def is_sendable(spec: Spec, parameter: SpecParameter) -> bool:
    """Whether it is for a request to send, and not for the route or the gateway."""
    name = parameter.name
    if is_credential(spec, parameter) or (parameter.place == "header" and is_gateways_header(name)):
        return False
    if parameter.place in ("header", "cookie"):
        return HEADER_NAME.fullmatch(name) is not None
    return not re.search("[{}]", name)


def is_gateways_header(name: str) -> bool:
    return slots.is_transport_header(name) or name.lower() == "accept-encoding"


def without_slots(operation: SpecOperation, filled: Collection[slots.Slot]) -> SpecOperation:
    """Without the parameters that a route fills."""
    left = (found for found in operation.parameters if (found.place, found.name.lower()) not in filled)
    return replace(operation, parameters=tuple(left))


def parameter_shape(spec: Spec, parameter: SpecParameter) -> Shape:
    """Its schema, with all that the parameter itself says."""
    shape = spec.shapes.of(parameter.schema)
    own, of_schema = parameter.description, shape.description
    # A named schema's words are about the type, and a lone word is a generated title.
    adds_more = not own or not (shape.name or of_schema in own or len(of_schema.split()) < 4)
    return replace(
        shape,
        description=f"{own} {of_schema}".strip() if adds_more else own,
        deprecated=parameter.deprecated or shape.deprecated,
        examples=parameter.examples or shape.examples,
        read_only=False,
    )


def examples_of(shape: Shape) -> list[Any]:
    """Those that can be shown, and that tell more than the schema does."""
    if shape.enum or shape.is_binary or shape.is_a("boolean"):
        return []
    typed = (text(found) or found if shape.is_a("string") else found for found in shape.examples)
    telling = (found for found in typed if found not in (None, "", "string", shape.default))
    return list({repr(found): found for found in telling if is_showable(found)}.values())[:MAX_EXAMPLES]


def body_of(spec: Spec, operation: SpecOperation) -> RequestBody | None:
    """Its body, unless that is a read's and can hold nothing."""
    if not operation.body or operation.method == "HEAD":
        return None
    shapes = (spec.shapes.of(content.schema) for content in operation.body.contents.values())
    has_room = (shape.properties or shape.variants or shape.additional is not False for shape in shapes)
    return operation.body if operation.method != "GET" or any(has_room) else None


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
        self.may_be_empty = self.kind in ("form", "json") and _admits_empty(spec, self.shape)
        """Whether an object without fields will do."""

    @property
    def kind(self) -> Literal["form", "json", "text", "bytes"]:
        if is_form(self.content_type):
            return "form"
        if media.is_json(self.content_type):
            return "json"
        return "text" if media.is_text(self.content_type) else "bytes"


def _admits_empty(spec: Spec, shape: Shape) -> bool:
    needs_field = any(not spec.shapes.of(shape.properties.get(name)).read_only for name in shape.required)
    is_object = "object" in shape.types or not (shape.types or shape.is_binary or shape.enum)
    return is_object and not (needs_field or shape.variants or shape.bounds.get("minProperties"))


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
    def is_file(name: str, node: Any) -> bool:
        shape = spec.shapes.of(node)
        one = spec.shapes.of(shape.items) if shape.is_a("array") else shape
        declared = content.encoding.get(name, PropertyEncoding()).content_type
        is_opaque = declared and not media.is_text(declared.partition(",")[0])
        is_plain = one.types in ((), ("string",)) and not (one.format or one.enum or one.variants)
        return shape.is_binary or one.is_binary or node == {} or bool(is_opaque and is_plain)

    fields = _with_fields_of_variants(spec, spec.shapes.of(content.schema)).properties
    return {name for name, node in fields.items() if is_file(name, node)}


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
    if has_subtypes(shape):
        required = []
    return replace(shape, properties=fields | shape.properties, required=(*shape.required, *required))


def has_subtypes(shape: Shape) -> bool:
    """Whether one of its own fields says which alternative it is."""
    return bool(shape.variants and shape.discriminator and shape.discriminator.name in shape.properties)


def _is_api_key(spec: Spec, field: str, schema: Any) -> bool:
    """Other secrets in a form are data, such as those of an account that the call creates."""
    name = field.lower()
    is_scheme = any(slots.Slot(place, name) in spec.credential_slots for place in ("header", "query"))
    if (is_scheme and name != "authorization") or re.sub("[^a-z]", "", name) in ("apikey", "accesstoken"):
        return True
    return _is_described_as_credential(name, spec.shapes.of(schema).description)


def body_credentials(spec: Spec, shape: Shape, *, is_form: bool) -> set[str]:
    """The fields that are for a route to fill. JSON often carries the secrets of other services, as data."""
    if is_form:
        return {name for name, node in shape.properties.items() if _is_api_key(spec, name, node)}
    descriptions = {
        name: spec.shapes.of(shape.properties.get(name)).description
        for name in filter(_TOKEN_NAME.fullmatch, shape.required)
    }
    return {
        name
        for name, description in descriptions.items()
        if (said := _SAYS_CREDENTIAL.match(description)) and not _WHOSE.match(description, said.end())
    }


def filename_field(field: str) -> str:
    """Where a call gives the name of that field's file."""
    return f"{field}_filename"
