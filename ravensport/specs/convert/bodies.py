"""Maps an operation's request body."""

import re
from typing import Any

from ravensport.model.exchange import media
from ravensport.model.exchange.bodies import is_form
from ravensport.model.exchange.request import SAFE_METHODS
from ravensport.model.exchange.styles import QUERY_STYLES
from ravensport.model.problems import shorten
from ravensport.specs.convert.contents import (
    CONCRETE_TYPE,
    all_fields,
    chosen_content,
    file_fields,
    filename_field,
    is_api_key,
    with_fields_of_variants,
)
from ravensport.specs.convert.mapping import MAX_ARGUMENTS, Mapping, Unsupported
from ravensport.specs.convert.schemas import writable
from ravensport.specs.openapi.model import Content, FieldEncoding, Operation, RequestBody
from ravensport.specs.openapi.shapes import Shape
from ravensport.specs.openapi.spec import Spec

_FILE = {"type": "string", "format": "binary"}


def map_body(
    spec: Spec, operation: Operation, body: RequestBody, mapping: Mapping, *, spreads_json: bool
) -> None:
    if operation.method in SAFE_METHODS:
        shapes = [spec.shapes.of(content.schema) for content in body.contents.values()]
        if any(shape.properties or shape.variants or shape.additional is not False for shape in shapes):
            mapping.losses.append(f"its body: a {operation.method} is sent without one")
        return
    content_type, content = chosen_content(spec, body)
    shape = spec.shapes.of(content.schema)
    if shape.flaw:
        raise Unsupported(f"its body cannot be read: {shape.flaw}")
    if media.essence(content_type) != media.MULTIPART and any(
        file_fields(spec, other)
        for kind, other in body.contents.items()
        if media.essence(kind) == media.MULTIPART
    ):
        mapping.guesses.append(
            f"its body is sent as {content_type}; the multipart form that takes files is not offered"
        )

    if media.essence(content_type).startswith("multipart/") and not is_form(content_type):
        mapping.guesses.append(f"its {content_type} body is sent as {media.MULTIPART}")
        content_type = media.MULTIPART
    if is_form(content_type) or (spreads_json and media.is_json(content_type) and _can_spread(spec, shape)):
        request = _structured(spec, body, content_type, content, mapping)
    else:
        request = _whole(body, content_type, content, shape, mapping)
    mapping.request |= request | ({"contentType": content_type} if content_type != media.JSON else {})


def _can_spread(spec: Spec, shape: Shape) -> bool:
    """Whether its properties, each as an argument, can say all that the body can."""
    if not shape.is_a("object") or shape.additional not in (None, False):
        return False
    if len(shape.properties) > MAX_ARGUMENTS // 2:
        return False
    if not shape.properties:
        return shape.additional is False and not shape.variants
    variants = [spec.shapes.of(variant) for variant in shape.variants]
    return (
        all(
            not variant.variants and variant.properties.keys() <= shape.properties.keys()
            for variant in variants
        )
        and set(shape.required) <= shape.properties.keys()
        and not any(re.search("[{}]", name) for name in shape.properties)
    )


def _structured(
    spec: Spec, body: RequestBody, content_type: str, content: Content, mapping: Mapping
) -> dict[str, Any]:
    shape = spec.shapes.of(content.schema)
    files = file_fields(spec, content) if content_type == media.MULTIPART else set()
    if files:
        # Each file is an argument of its own, which no trimming can turn into text.
        shape = with_fields_of_variants(spec, shape)
    elif not _can_spread(spec, shape):
        if shape.types and "object" not in shape.types:
            raise Unsupported(f"its {content_type} body is not an object with fields")
        schema = {"type": "object", "allOf": [content.schema]}
        name = mapping.add("body", "body", schema, body.required, body.description)
        mapping.version = 2
        whole = {"bodyMode": "template", "body": f"{{{name}}}"}
        return whole | _encodings(spec, content, files, dict.fromkeys(all_fields(spec, content), ""), mapping)

    if shape.variants:
        mapping.guesses.append("which of the body's fields go together is left to the API to check")
    arguments = {}
    for field, schema in writable(shape, spec.shapes).items():
        if is_form(content_type) and is_api_key(spec, field):
            mapping.credentials.append(f"the form field '{field}'")
            continue
        is_file = field in files
        if is_file and not spec.shapes.of(schema).is_a("array"):
            schema = _FILE | {"description": spec.shapes.of(schema).description}
        traits = {"carries_null": not is_form(content_type), "has_files": is_file}
        arguments[field] = mapping.add("field", field, schema, field in shape.required, "", **traits)
    mapping.advice = _advice(spec, shape, arguments)
    # An API may need its fields in order, before a file; `arguments` would keep the model's order.
    keeps_names = all(field == name for field, name in arguments.items())
    if arguments and keeps_names and content_type != media.MULTIPART:
        request: dict[str, Any] = {"bodyMode": "arguments"}
    else:
        request = {
            "bodyMode": "template",
            "body": {field: f"{{{name}}}" for field, name in arguments.items()},
        }
    return request | (_encodings(spec, content, files, arguments, mapping) if is_form(content_type) else {})


def _advice(spec: Spec, shape: Shape, arguments: dict[str, str]) -> str:
    required = set(shape.required)
    needs = dict.fromkeys(
        " + ".join(
            arguments[name]
            for name in spec.shapes.of(variant).required
            if name in arguments and name not in required
        )
        for variant in shape.variants
    )
    if needs and all(needs):
        return shorten(f"Also give {', or '.join(needs)}.", 500)
    return (
        "Give at least one field of the body." if shape.bounds.get("minProperties") and not required else ""
    )


def _encodings(
    spec: Spec, content: Content, files: set[str], fields: dict[str, str], mapping: Mapping
) -> dict[str, Any]:
    """The `encoding` entries for the fields that are not sent the default way."""
    encodings = {}
    schemas = all_fields(spec, content)
    for field, argument in fields.items():
        schema = schemas[field]
        encoding = content.encoding.get(field, FieldEncoding())
        entry = {} if field in files else _style(spec.shapes.possible_types(schema), field, encoding, mapping)
        if field in files:
            description = f"The file name to send with {argument}, with its extension."
            name = mapping.add("filename", filename_field(field), {"type": "string"}, False, description)
            entry["filename"] = f"{{{name}}}"
        if field in files and CONCRETE_TYPE.fullmatch(encoding.content_type or ""):
            entry["contentType"] = encoding.content_type
        if entry:
            encodings[field] = entry
    if encodings or files:
        mapping.version = 2
    return {"encoding": encodings} if encodings else {}


def _style(types: frozenset[str], field: str, encoding: FieldEncoding, mapping: Mapping) -> dict[str, Any]:
    if not types & {"array", "object"} or (encoding.style is None and encoding.explode is None):
        return {}
    style = encoding.style or "form"
    explode = style in ("form", "deepObject") if encoding.explode is None else encoding.explode
    if style not in QUERY_STYLES:
        mapping.guesses.append(f"the form field '{field}' has the style {style}, and is sent with commas")
        style = "form"
    is_default = style == "form" and explode and "object" not in types
    return {} if is_default else {"style": style, "explode": explode or style == "deepObject"}


def _whole(
    body: RequestBody, content_type: str, content: Content, shape: Shape, mapping: Mapping
) -> dict[str, Any]:
    schema, description = content.schema, body.description or shape.description
    if media.is_json(content_type):
        schema = {} if shape.is_binary else schema
    elif not media.is_text(content_type):
        schema, description = _FILE, f"The {content_type} content, in base64. {description}"
    elif not shape.is_a("string") or shape.is_binary:
        schema, description = {"type": "string"}, f"The whole body, as {content_type} text. {description}"
        if shape.properties or shape.items:
            mapping.guesses.append(
                f"its {content_type} body is one string, which the model must write out itself"
            )
    traits = {"carries_null": media.is_json(content_type), "has_files": schema is _FILE}
    name = mapping.add("body", "body", schema, body.required, description, **traits)
    mapping.version = 2
    return {"bodyMode": "template", "body": f"{{{name}}}"}
