"""Maps an operation's path, query and headers."""

import re
from typing import Any
from urllib.parse import unquote

from ravensport.model.exchange import media, paths, slots
from ravensport.model.exchange.encoding import HEADER_NAME
from ravensport.model.exchange.request import METHODS
from ravensport.model.exchange.styles import QUERY_STYLES
from ravensport.specs.convert.bodies import map_body
from ravensport.specs.convert.mapping import Mapping, Unsupported
from ravensport.specs.convert.names import ArgumentNames
from ravensport.specs.openapi.model import Operation, Parameter
from ravensport.specs.openapi.spec import Spec

_STRING = {"type": "string"}
_STRUCTURED = {"array", "object"}
_PATH_LEADS = {"label": ".", "matrix": ";{}="}


def map_operation(
    spec: Spec, operation: Operation, *, prefix: str = "", spreads_json: bool = True
) -> Mapping:
    """`prefix` goes before the path. `spreads_json` makes an argument of each JSON body property."""
    if operation.method not in METHODS:
        raise Unsupported(f"a manifest cannot send the method {operation.method}")
    mapping = Mapping(ArgumentNames([parameter.name for parameter in operation.parameters]))
    mapping.guesses += operation.notes
    mapping.request = {"method": operation.method, "path": _path(spec, operation, prefix, mapping)}
    query = {name: mapping.literal(value) for name, value in paths.fixed_query(operation.path)}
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
        map_body(spec, operation, operation.body, mapping, spreads_json=spreads_json)
    return mapping


def is_credential(spec: Spec, parameter: Parameter) -> bool:
    if parameter.place == "path":
        return False
    slot = slots.Slot(parameter.place, parameter.name.lower())
    return slots.names_a_credential(parameter.name) or slot in spec.credential_slots


def is_argument(spec: Spec, parameter: Parameter) -> bool:
    """Whether a call can give it."""
    name = parameter.name
    if parameter.place == "cookie" or is_credential(spec, parameter):
        return False
    if parameter.place == "header":
        return HEADER_NAME.fullmatch(name) is not None and not slots.is_transport_header(name)
    return not re.search("[{}]", name)


def _path(spec: Spec, operation: Operation, prefix: str, mapping: Mapping) -> str:
    placeholders = {}
    for parameter in (parameter for parameter in operation.parameters if parameter.place == "path"):
        types = _types(spec, parameter)
        schema, description = parameter.schema, parameter.description
        if parameter.content_type or (types and types <= _STRUCTURED):
            schema, description = _STRING, _as_text(parameter, mapping, "its items joined with commas")
        name = mapping.add("path", parameter.name, schema, True, description)
        lead = _PATH_LEADS.get(parameter.style, "").format(parameter.name)
        placeholder = f"{{+{name}}}" if parameter.keeps_slashes else f"{{{name}}}"
        placeholders[parameter.name] = mapping.literal(lead) + placeholder
        if parameter.keeps_slashes:
            mapping.version = 2

    def literal(text: str) -> str:
        if re.search(r"[\s\\%?#]", unquote(text)) or "%2f" in text.lower():
            raise Unsupported("its path has whitespace or an escape that a manifest's path cannot hold")
        return mapping.literal(unquote(text))

    return literal(prefix) + paths.rewrite(operation.path, placeholders.__getitem__, literal)


def _accept(operation: Operation) -> dict[str, Any]:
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


def _note_left_out(spec: Spec, parameter: Parameter, mapping: Mapping) -> None:
    name = parameter.name
    if is_credential(spec, parameter):
        mapping.credentials.append(f"the {parameter.place} parameter '{name}'")
    elif parameter.place == "cookie":
        mapping.losses.append(f"the cookie '{name}': only a route can send cookies")
    elif parameter.place == "header" and slots.is_transport_header(name):
        mapping.guesses.append(f"the header '{name}' is left to the gateway, which sets it")
    else:
        mapping.losses.append(f"the {parameter.place} parameter '{name}': its name cannot be sent")


def _value(spec: Spec, parameter: Parameter, mapping: Mapping) -> Any:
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
    mapping.version = 2
    style = parameter.style if parameter.place == "header" or parameter.style in QUERY_STYLES else "form"
    return {"value": placeholder, "style": style, "explode": parameter.explode or style == "deepObject"}


def _types(spec: Spec, parameter: Parameter) -> frozenset[str]:
    if flaw := spec.shapes.of(parameter.schema).flaw:
        raise Unsupported(f"its parameter '{parameter.name}' cannot be read: {flaw}")
    return spec.shapes.possible_types(parameter.schema)


def _as_text(parameter: Parameter, mapping: Mapping, joined: str) -> str:
    """The description of a parameter that the model has to write out itself."""
    form = f"{parameter.content_type} text" if parameter.content_type else joined
    mapping.guesses.append(f"the {parameter.place} parameter '{parameter.name}' is one string: {form}")
    return f"One string: {form}. {parameter.description}"
