"""What a model gives to call an operation, and what it gets back."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from ravensport.model.exchange import media
from ravensport.specs.openapi.inputs import (
    SentBody,
    body_credentials,
    body_of,
    filename_field,
    parameter_shape,
)
from ravensport.specs.openapi.model import Response, SpecOperation
from ravensport.specs.openapi.presets import asked_for
from ravensport.specs.openapi.shapes import Shape
from ravensport.specs.openapi.spec import Spec

Direction = Literal["request", "response", "both"]

_ARGUMENTS = {"path": "path_params", "query": "query", "header": "headers", "cookie": "cookies"}
_BASE64 = Shape(types=("string",), format="base64")
_FILENAME = Shape(types=("string",), description="The file's name, with its extension.")


@dataclass(frozen=True, slots=True)
class Payload:
    content_type: str
    shape: Shape | None
    description: str
    is_text: bool = False
    """The shape describes a document that travels as one string, such as XML."""


def fields_of(spec: Spec, shape: Shape, direction: Direction) -> dict[str, Shape]:
    """The fields that travel in this direction, with those that are required but never described."""
    members = shape.properties | {name: None for name in shape.required if name not in shape.properties}
    fields = ((name, spec.shapes.of(member)) for name, member in members.items())
    return {
        name: field
        for name, field in fields
        if not (field.read_only and direction == "request")
        and not (field.write_only and direction == "response")
    }


def parameter_groups(spec: Spec, operation: SpecOperation) -> dict[str, Shape]:
    """One object for each argument of a call that takes parameters."""
    groups, asked = {}, asked_for(spec, operation)
    for place, argument in _ARGUMENTS.items():
        parameters = [parameter for parameter in asked if parameter.place == place]
        fields = {parameter.name: parameter_shape(spec, parameter) for parameter in parameters}
        if fields:
            required = tuple(parameter.name for parameter in parameters if parameter.required)
            groups[argument] = Shape(types=("object",), properties=fields, required=required)
    return groups


def request_body(spec: Spec, operation: SpecOperation) -> Payload | None:
    if not (body := body_of(spec, operation)):
        return None
    sent = SentBody(spec, body)
    shape, content_type, description = sent.shape, sent.content_type, body.description
    if sent.kind == "bytes":
        return Payload(content_type, _BASE64, description or shape.description)
    if sent.kind == "text":
        if shape.is_binary or not shape.types:
            shape = Shape(types=("string",), description=shape.description)
        return Payload(content_type, shape, description, is_text=not shape.is_a("string"))
    if shape.is_binary and content_type != media.MULTIPART:
        return Payload(content_type, Shape(), description)
    return Payload(content_type, _as_given(spec, sent), description)


def _as_given(spec: Spec, sent: SentBody) -> Shape:
    """A body as a call gives it: each file in base64 beside its name, and no API key."""
    form = sent.shape if sent.files <= sent.shape.properties.keys() else replace(sent.merged, variants=())
    credentials = body_credentials(spec, form, is_form=sent.kind == "form")
    fields: dict[str, Any] = {}
    for name, node in form.properties.items():
        if name in sent.files:
            field = spec.shapes.of(node)
            one_file = replace(_BASE64, description=field.description)
            fields[name] = replace(field, items=_BASE64, origin=0) if field.is_a("array") else one_file
            fields.setdefault(filename_field(name), _FILENAME)
        elif name not in credentials:
            fields[name] = node
    if fields == form.properties:
        return form
    required = tuple(name for name in form.required if name not in credentials)
    return replace(form, properties=fields, required=required, origin=0)


def successes(spec: Spec, operation: SpecOperation) -> dict[str, Payload]:
    """By status. Redirects count where nothing else succeeds, and then `default`."""
    for lead in ("2", ("1", "3"), "default"):
        found = {
            status: _answer(spec, response)
            for status, response in operation.responses.items()
            if status.startswith(lead)
        }
        if found:
            return found
    return {}


def failures(spec: Spec, operation: SpecOperation) -> dict[str, Payload]:
    succeeding = successes(spec, operation)
    return {
        status: _answer(spec, response)
        for status, response in operation.responses.items()
        if status not in succeeding
    }


def _answer(spec: Spec, response: Response) -> Payload:
    if not response.contents:
        return Payload("", None, response.description)
    content_type = min(response.contents, key=lambda kind: (kind != media.JSON, not media.is_json(kind)))
    return Payload(content_type, spec.shapes.of(response.contents[content_type].schema), response.description)
