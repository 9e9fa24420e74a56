"""Reads one operation into the model."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, get_args

from ravensport.model.exchange import media
from ravensport.model.exchange.paths import placeholders
from ravensport.model.problems import Refused
from ravensport.specs.openapi import swagger
from ravensport.specs.openapi.model import (
    Flaw,
    GraphqlCall,
    MediaType,
    ParameterPlace,
    PropertyEncoding,
    RequestBody,
    Response,
    SpecOperation,
    SpecParameter,
)
from ravensport.specs.openapi.parsing import flag, mapping, prose, sequence, text, texts
from ravensport.specs.openapi.references import References
from ravensport.specs.openapi.servers import own_servers, read_servers
from ravensport.specs.openapi.shapes import MAX_EXAMPLES, Shapes
from ravensport.specs.sources import graphql

MAX_PARTS = 1_000_000
_CHARACTERS_PER_PART = 200
_MAX_HEADERS = 100
_MAX_HEADER_NAME = 100
_COUNTED = ("parameters", "responses", "servers", "security", "tags", "summary", "description")


class OperationReader:
    def __init__(self, references: References, shapes: Shapes) -> None:
        self._root = references.root
        self._resolve = references.resolve
        self._shapes = shapes
        self._is_swagger = "openapi" not in self._root
        self.servers = read_servers(
            swagger.servers(self._root) if self._is_swagger else self._root.get("servers")
        )
        self._security = _security(self._root)
        self._parts_left = MAX_PARTS

    def _count(self, *collections: Any) -> None:
        """`$ref`s can repeat a large part in every operation, so the file's size alone bounds nothing."""
        for found in collections:
            if isinstance(found, str):
                self._parts_left -= len(found) // _CHARACTERS_PER_PART
            elif isinstance(found, dict | list):
                self._parts_left -= len(found)
        if self._parts_left < 0:
            raise Refused.because(
                "too-large",
                f"Its operations have over {MAX_PARTS:,} parameters, responses and other parts."
                " Cut it down to the paths that you need.",
            )

    def expect(self, item: dict[str, Any], node: Any) -> None:
        """Count an operation's parts before any is read, so that too many are refused at once."""
        with suppress(Flaw):
            self._count(*(owner.get(key) for owner in (item, self._resolve(node)) for key in _COUNTED))

    def read(self, method: str, path: str, item: dict[str, Any], node: Any) -> SpecOperation:
        if not isinstance(node, dict):
            raise Flaw("it is not an object")
        node = self._resolve(node)
        notes: list[str] = []
        written = self._written_parameters(item, node)
        return SpecOperation(
            method=method,
            path=path,
            operation_id=text(node.get("operationId")),
            summary=prose(node.get("summary") or item.get("summary")),
            description=prose(node.get("description") or item.get("description")),
            tags=texts(node.get("tags")),
            deprecated=flag(node.get("deprecated")),
            parameters=self._parameters(path, written, notes),
            body=self._body(node, written),
            responses=self._responses(node),
            security=_security(node) if "security" in node else self._security,
            servers=own_servers(node.get("servers"), own_servers(item.get("servers"), self.servers)),
            notes=tuple(notes),
            graphql=_graphql_call(mapping(node.get(graphql.OPERATION))) if method == "POST" else None,
        )

    def _written_parameters(self, item: dict[str, Any], node: dict[str, Any]) -> list[dict[str, Any]]:
        """The path's parameters, and the operation's own over them."""
        merged = {}
        for owner in (item, node):
            if not isinstance(owner.get("parameters") or [], list):
                raise Flaw("its parameters are not a list")
            for parameter in map(self._resolve, sequence(owner.get("parameters"))):
                name, place = text(parameter.get("name")), text(parameter.get("in"))
                self._count(name, parameter.get("description"))
                if not place or not (name or place in ("body", "querystring")):
                    raise Flaw("one of its parameters lacks 'name' or 'in'")
                # There is one body, whatever its name, and a header's name has no letter case.
                merged[place, {"body": "", "header": name.lower()}.get(place, name)] = parameter
        return list(merged.values())

    def _parameters(
        self, path: str, written: list[dict[str, Any]], notes: list[str]
    ) -> tuple[SpecParameter, ...]:
        in_path = placeholders(path)
        parameters: list[SpecParameter] = []
        for node in written:
            name, place = text(node.get("name")), node["in"]
            if place == "querystring":
                parameters += self._query_string(node)
            elif place == "path" and name not in in_path:
                notes.append(f"the path parameter '{name}' is not in the path, and was left out")
            elif place in get_args(ParameterPlace):
                parameters.append(
                    self._parameter(swagger.parameter(node) if self._is_swagger else node, in_path)
                )
            elif not (self._is_swagger and place in ("body", "formData")):
                raise Flaw(
                    f"its parameter '{name}' is in '{text(place)}', which this version of OpenAPI lacks"
                )
        declared = {parameter.name for parameter in parameters if parameter.place == "path"}
        for name in (name for name in in_path if name not in declared):
            notes.append(f"the path's {{{name}}} is not declared, and was taken for a string")
            parameters.append(
                self._parameter({"name": name, "in": "path", "schema": {"type": "string"}}, in_path)
            )
        return tuple(parameters)

    def _parameter(self, node: dict[str, Any], in_path: dict[str, bool]) -> SpecParameter:
        name, place = text(node["name"]), node["in"]
        content_type, content = next(iter(self._contents(node).items()), (None, None))
        style = text(node.get("style")) or ("form" if place in ("query", "cookie") else "simple")
        spans_segments = flag(node.get("x-multi-segment")) or flag(node.get("allowReserved"))
        return SpecParameter(
            name=name,
            place=place,
            required=place == "path" or flag(node.get("required")),
            # Some OpenAPI 3 documents still put the type on the parameter itself.
            schema=content.schema if content else node.get("schema") or swagger.parameter(node)["schema"],
            style=style,
            explode=flag(node.get("explode", style == "form")),
            description=prose(node.get("description")),
            deprecated=flag(node.get("deprecated")),
            content_type=content_type,
            keeps_slashes=place == "path" and (in_path[name] or spans_segments),
            keeps_reserved=place == "query" and flag(node.get("allowReserved")),
            examples=tuple(self._examples(node)),
        )

    def _examples(self, parameter: dict[str, Any]) -> Iterator[Any]:
        with suppress(Flaw):
            for owner in (
                parameter,
                *map(self._resolve, islice(mapping(parameter.get("content")).values(), 1)),
            ):
                yield from (owner[key] for key in ("example", "x-example") if key in owner)
                yield from sequence(owner.get("examples"))[:MAX_EXAMPLES]
                for written in islice(mapping(owner.get("examples")).values(), MAX_EXAMPLES):
                    example = self._resolve(written)
                    yield example.get("dataValue", example.get("value"))

    def _query_string(self, node: dict[str, Any]) -> Iterator[SpecParameter]:
        """OpenAPI 3.2 can describe the whole query as one form."""
        content_type, content = next(iter(self._contents(node).items()), ("", MediaType({})))
        shape = self._shapes.of(content.schema)
        if media.essence(content_type) != media.FORM or not shape.properties:
            raise Flaw("its whole query string is one value, and not a form with named fields")
        self._count(shape.properties)
        required = set(shape.required)
        for name, schema in shape.properties.items():
            encoding = content.encoding.get(name, PropertyEncoding())
            style = encoding.style or "form"
            explode = style == "form" if encoding.explode is None else encoding.explode
            yield SpecParameter(
                name,
                "query",
                name in required,
                schema,
                style,
                explode,
                keeps_reserved=encoding.keeps_reserved,
            )

    def _body(self, node: dict[str, Any], parameters: list[dict[str, Any]]) -> RequestBody | None:
        if self._is_swagger:
            body = (
                swagger.request_body(parameters, texts(node.get("consumes", self._root.get("consumes"))))
                or {}
            )
        else:
            body = self._resolve(node.get("requestBody"))
        contents = self._contents(body)
        return (
            RequestBody(contents, flag(body.get("required")), prose(body.get("description")))
            if contents
            else None
        )

    def _responses(self, node: dict[str, Any]) -> dict[str, Response]:
        responses = {}
        for status, written in mapping(node.get("responses")).items():
            try:
                response = self._resolve(written)
                if self._is_swagger:
                    response = swagger.response(
                        response, texts(node.get("produces", self._root.get("produces")))
                    )
                description = prose(response.get("description") or response.get("summary"))
                names = map(text, islice(mapping(response.get("headers")), _MAX_HEADERS))
                headers = tuple(name for name in names if len(name) <= _MAX_HEADER_NAME)
                self._count(description, response.get("headers"))
                responses[text(status)] = Response(description, self._contents(response), headers)
            except Flaw as flaw:
                # A request can be made without knowing its answer.
                responses[text(status)] = Response(f"Not described: {flaw}.", {})
        return {status: response for status, response in responses.items() if not status.startswith("x-")}

    def _contents(self, node: dict[str, Any]) -> dict[str, MediaType]:
        contents = {}
        self._count(node.get("content"))
        for content_type, written in mapping(node.get("content")).items():
            content = self._resolve(written)
            self._count(content.get("encoding"))
            encoding = {
                text(name): _encoding(mapping(field))
                for name, field in mapping(content.get("encoding")).items()
            }
            contents[text(content_type)] = MediaType(
                content.get("schema", content.get("itemSchema", {})), encoding
            )
        return contents


def _graphql_call(node: dict[str, Any]) -> GraphqlCall | None:
    if "obstacle" in node:
        raise Flaw(text(node["obstacle"]))
    return GraphqlCall(text(node.get("document")), flag(node.get("destroys"))) if node else None


def _security(node: dict[str, Any]) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(map(text, mapping(alternative))) for alternative in sequence(node.get("security")))


def _encoding(node: dict[str, Any]) -> PropertyEncoding:
    explode = flag(node["explode"]) if "explode" in node else None
    return PropertyEncoding(
        text(node.get("style")) or None,
        explode,
        text(node.get("contentType")) or None,
        flag(node.get("allowReserved")),
    )
