"""An operation as a manifest's request, with the arguments that fill its path, query, headers and body."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from ravensport.model.exchange import media, paths, slots
from ravensport.model.exchange.request import METHODS, SAFE_METHODS
from ravensport.model.exchange.styles import QUERY_STYLES
from ravensport.model.problems import shorten
from ravensport.specs.convert.names import ArgumentNames
from ravensport.specs.openapi.inputs import (
    CONCRETE_TYPE,
    SentBody,
    file_fields,
    filename_field,
    is_api_key,
    is_argument,
    is_credential,
)
from ravensport.specs.openapi.model import PropertyEncoding, RequestBody, SpecOperation, SpecParameter
from ravensport.specs.openapi.shapes import Shape
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.sources.graphql_calls import map_variables

# More would not fit in a manifest.
MAX_ARGUMENTS = 2000
_STRING = {"type": "string"}
_STRUCTURED = {"array", "object"}
_PATH_LEADS = {"label": ".", "matrix": ";{}="}
_FILE = {"type": "string", "format": "binary"}


class Unsupported(Exception):
    """An operation that no manifest can express."""


@dataclass(frozen=True, slots=True)
class Argument:
    name: str
    place: str
    """Where it goes: path, query, header, body (all of it), field (of the body) or filename (of a field)."""
    wire_name: str
    schema: Any
    required: bool
    description: str = ""
    carries_null: bool = False
    has_files: bool = False


class RequestMapping:
    def __init__(self, operation: SpecOperation) -> None:
        self._names = ArgumentNames([parameter.name for parameter in operation.parameters])
        self.request: dict[str, Any] = {"method": operation.method}
        self.arguments: list[Argument] = []
        self.guesses = list(operation.notes)
        self.advice = ""
        """What the model must know, and a schema's plain root cannot say."""
        self.losses: list[str] = []
        """What the operation takes and the tool cannot send."""
        self.credentials: list[str] = []
        """The parameters that were left to the route."""

    def add(
        self, place: str, wire_name: str, schema: Any, required: bool, description: str = "", **traits: bool
    ) -> str:
        """Declare an argument, and return its name."""
        if len(self.arguments) == MAX_ARGUMENTS:
            raise Unsupported(f"it takes over {MAX_ARGUMENTS:,} arguments")
        name = self._names.take(wire_name, "body" if place == "field" else place)
        self.arguments.append(Argument(name, place, wire_name, schema, required, description, **traits))
        return name


def _as_template(text: str) -> str:
    """With any brace kept as text."""
    return text.replace("{", "{{").replace("}", "}}")


def map_operation(
    spec: Spec, operation: SpecOperation, *, prefix: str = "", spreads_json: bool = True
) -> RequestMapping:
    """`prefix` goes before the path. `spreads_json` makes an argument of each JSON body property."""
    if operation.method not in METHODS:
        raise Unsupported(f"a manifest cannot send the method {operation.method}")
    mapping = RequestMapping(operation)
    mapping.request["path"] = _path(spec, operation, prefix, mapping)
    if operation.graphql:
        map_variables(spec, operation, operation.graphql, mapping)
        return mapping
    query = {name: _as_template(value) for name, value in paths.fixed_query(operation.path)}
    headers = _accept(operation)
    for parameter in operation.parameters:
        if not is_argument(spec, parameter):
            _note_left_out(spec, parameter, mapping)
        elif parameter.place == "query":
            query[parameter.name] = _value(spec, parameter, mapping)
        elif parameter.place == "header":
            headers[parameter.name] = _value(spec, parameter, mapping)
    mapping.request |= {field: values for field, values in (("query", query), ("headers", headers)) if values}
    if operation.body:
        _map_body(spec, operation, operation.body, mapping, spreads_json=spreads_json)
    return mapping


def _path(spec: Spec, operation: SpecOperation, prefix: str, mapping: RequestMapping) -> str:
    placeholders = {}
    for parameter in (parameter for parameter in operation.parameters if parameter.place == "path"):
        types = _types(spec, parameter)
        schema, description = parameter.schema, parameter.description
        if parameter.content_type or (types and types <= _STRUCTURED):
            schema, description = _STRING, _as_text(parameter, mapping, "its items joined with commas")
        name = mapping.add("path", parameter.name, schema, True, description)
        lead = _PATH_LEADS.get(parameter.style, "").format(parameter.name)
        placeholder = f"{{+{name}}}" if parameter.keeps_slashes else f"{{{name}}}"
        placeholders[parameter.name] = _as_template(lead) + placeholder

    def literal(text: str) -> str:
        if re.search(r"[\s\\%?#]", unquote(text)) or "%2f" in text.lower():
            raise Unsupported("its path has whitespace or an escape that a manifest's path cannot hold")
        return _as_template(unquote(text))

    return literal(prefix) + paths.rewrite(operation.path, placeholders.__getitem__, literal)


def _accept(operation: SpecOperation) -> dict[str, Any]:
    """Where an API can answer in several types, ask for the one that a model reads best."""
    offered = [
        kind
        for status, found in operation.responses.items()
        if status.startswith("2")
        for kind in found.contents
    ]
    readable = [kind for kind in offered if media.is_json(kind) and "*" not in kind and "{" not in kind]
    best = media.JSON if media.JSON in readable else next(iter(readable), None)
    is_declared = any(
        found.place == "header" and found.name.lower() == "accept" for found in operation.parameters
    )
    return {"Accept": best} if best and set(offered) != {media.JSON} and not is_declared else {}


def _note_left_out(spec: Spec, parameter: SpecParameter, mapping: RequestMapping) -> None:
    name = parameter.name
    if is_credential(spec, parameter):
        mapping.credentials.append(f"the {parameter.place} parameter '{name}'")
    elif parameter.place == "cookie":
        mapping.losses.append(f"the cookie '{name}': only a route can send cookies")
    elif parameter.place == "header" and slots.is_transport_header(name):
        mapping.guesses.append(f"the header '{name}' is left to the gateway, which sets it")
    else:
        mapping.losses.append(f"the {parameter.place} parameter '{name}': its name cannot be sent")


def _value(spec: Spec, parameter: SpecParameter, mapping: RequestMapping) -> Any:
    schema, description = parameter.schema, parameter.description
    types = _types(spec, parameter)
    # Where the schema names no type, a style that only lists and objects have tells as much.
    is_structured = bool(types & _STRUCTURED) if types else parameter.style in QUERY_STYLES[1:]
    if parameter.content_type or (is_structured and parameter.style == "tabDelimited"):
        description = _as_text(parameter, mapping, "its items joined with tabs")
        schema, is_structured = _STRING, False
    elif is_structured and parameter.place == "header" and parameter.style != "simple":
        separator = {"spaceDelimited": "spaces", "pipeDelimited": "|"}.get(parameter.style, "commas")
        description = _as_text(parameter, mapping, f"its items joined with {separator}")
        schema, is_structured = _STRING, False
    if parameter.deprecated:
        description = f"Deprecated. {description}"
    name = mapping.add(parameter.place, parameter.name, schema, parameter.required, description)
    placeholder = f"{{{name}}}"
    if not is_structured:
        return placeholder
    style = parameter.style if parameter.place == "header" or parameter.style in QUERY_STYLES else "form"
    return {"value": placeholder, "style": style, "explode": parameter.explode or style == "deepObject"}


def _types(spec: Spec, parameter: SpecParameter) -> frozenset[str]:
    if flaw := spec.shapes.of(parameter.schema).flaw:
        raise Unsupported(f"its parameter '{parameter.name}' cannot be read: {flaw}")
    return spec.shapes.possible_types(parameter.schema)


def _as_text(parameter: SpecParameter, mapping: RequestMapping, joined: str) -> str:
    """The description of a parameter that the model has to write out itself."""
    form = f"{parameter.content_type} text" if parameter.content_type else joined
    mapping.guesses.append(f"the {parameter.place} parameter '{parameter.name}' is one string: {form}")
    return f"One string: {form}. {parameter.description}"


def _map_body(
    spec: Spec, operation: SpecOperation, body: RequestBody, mapping: RequestMapping, *, spreads_json: bool
) -> None:
    if operation.method in SAFE_METHODS:
        shapes = [spec.shapes.of(content.schema) for content in body.contents.values()]
        if any(shape.properties or shape.variants or shape.additional is not False for shape in shapes):
            mapping.losses.append(f"its body: a {operation.method} is sent without one")
        return
    sent = SentBody(spec, body)
    if sent.shape.flaw:
        raise Unsupported(f"its body cannot be read: {sent.shape.flaw}")
    multiparts = (other for kind, other in body.contents.items() if media.essence(kind) == media.MULTIPART)
    if sent.chosen_type != media.MULTIPART and any(file_fields(spec, other) for other in multiparts):
        mapping.guesses.append(
            f"its body is sent as {sent.chosen_type}; the multipart form that takes files is not offered"
        )
    if sent.content_type != sent.chosen_type:
        mapping.guesses.append(f"its {sent.chosen_type} body is sent as {sent.content_type}")
    is_spread = sent.kind == "form" or (spreads_json and sent.kind == "json")
    if sent.files or (is_spread and _can_spread(spec, sent.shape)):
        mapping.request |= _field_by_field(spec, sent, mapping)
    else:
        mapping.request |= _whole(body, sent, mapping)
        if sent.kind == "form":
            mapping.request |= _encodings(spec, sent, dict.fromkeys(sent.merged.properties, ""), mapping)
    if sent.content_type != media.JSON:
        mapping.request["contentType"] = sent.content_type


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


def _field_by_field(spec: Spec, sent: SentBody, mapping: RequestMapping) -> dict[str, Any]:
    # Each file is an argument of its own, which no trimming can turn into text.
    shape, is_form = sent.merged if sent.files else sent.shape, sent.kind == "form"
    if shape.variants:
        mapping.guesses.append("which of the body's fields go together is left to the API to check")
    arguments = {}
    for field, schema in spec.shapes.writable(shape).items():
        if is_form and is_api_key(spec, field):
            mapping.credentials.append(f"the form field '{field}'")
            continue
        is_file = field in sent.files
        if is_file and not spec.shapes.of(schema).is_a("array"):
            schema = _FILE | {"description": spec.shapes.of(schema).description}
        arguments[field] = mapping.add(
            "field", field, schema, field in shape.required, carries_null=not is_form, has_files=is_file
        )
    mapping.advice = _advice(spec, shape, arguments)
    encodings = _encodings(spec, sent, arguments, mapping) if is_form else {}
    # An API may need its fields in order, before a file; `arguments` would keep the model's order.
    keeps_names = all(field == name for field, name in arguments.items())
    if arguments and keeps_names and sent.content_type != media.MULTIPART:
        return {"bodyMode": "arguments", **encodings}
    template = {field: f"{{{name}}}" for field, name in arguments.items()}
    return {"bodyMode": "template", "body": template, **encodings}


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


def _encodings(spec: Spec, sent: SentBody, fields: dict[str, str], mapping: RequestMapping) -> dict[str, Any]:
    """The `encoding` entries for the fields that are not sent the default way."""
    encodings = {}
    for field, argument in fields.items():
        encoding = sent.content.encoding.get(field, PropertyEncoding())
        types = spec.shapes.possible_types(sent.merged.properties[field])
        if field in sent.files:
            description = f"The file name to send with {argument}, with its extension."
            name = mapping.add("filename", filename_field(field), _STRING, False, description)
            encodings[field] = {"filename": f"{{{name}}}"}
            if encoding.content_type and CONCRETE_TYPE.fullmatch(encoding.content_type):
                encodings[field]["contentType"] = encoding.content_type
        elif style := _style(types, field, encoding, mapping):
            encodings[field] = style
    return {"encoding": encodings} if encodings else {}


def _style(
    types: frozenset[str], field: str, encoding: PropertyEncoding, mapping: RequestMapping
) -> dict[str, Any]:
    if not types & _STRUCTURED or (encoding.style is None and encoding.explode is None):
        return {}
    style = encoding.style or "form"
    explode = style in ("form", "deepObject") if encoding.explode is None else encoding.explode
    if style not in QUERY_STYLES:
        mapping.guesses.append(f"the form field '{field}' has the style {style}, and is sent with commas")
        style = "form"
    is_default = style == "form" and explode and "object" not in types
    return {} if is_default else {"style": style, "explode": explode or style == "deepObject"}


def _whole(body: RequestBody, sent: SentBody, mapping: RequestMapping) -> dict[str, Any]:
    shape, content_type = sent.shape, sent.content_type
    schema, description = sent.content.schema, body.description or shape.description
    if sent.kind == "form":
        if shape.types and "object" not in shape.types:
            raise Unsupported(f"its {content_type} body is not an object with fields")
        schema, description = {"type": "object", "allOf": [schema]}, body.description
    elif sent.kind == "json":
        schema = {} if shape.is_binary else schema
    elif sent.kind == "bytes":
        schema, description = _FILE, f"The {content_type} content, in base64. {description}"
    elif not shape.is_a("string") or shape.is_binary:
        schema, description = _STRING, f"The whole body, as {content_type} text. {description}"
        if shape.properties or shape.items:
            mapping.guesses.append(
                f"its {content_type} body is one string, which the model must write out itself"
            )
    traits = {"carries_null": sent.kind == "json", "has_files": sent.kind == "bytes"}
    name = mapping.add("body", "body", schema, body.required, description, **traits)
    return {"bodyMode": "template", "body": f"{{{name}}}"}
