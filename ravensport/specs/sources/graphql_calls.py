"""A GraphQL operation as a manifest's request, and such a request checked against the schema."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ravensport.model.exchange.graphql import ERROR_WHEN, document_in
from ravensport.model.manifest.model import RequestTemplate
from ravensport.model.manifest.template import Template
from ravensport.model.problems import shorten
from ravensport.specs.openapi.inputs import SentBody
from ravensport.specs.openapi.model import GraphqlCall, SpecOperation
from ravensport.specs.openapi.parsing import parse_value
from ravensport.specs.openapi.spec import Spec
from ravensport.specs.sources.graphql import SCHEMA, is_sdl

if TYPE_CHECKING:
    from ravensport.specs.convert.mapping import RequestMapping


def map_variables(spec: Spec, operation: SpecOperation, call: GraphqlCall, mapping: "RequestMapping") -> None:
    """Each argument is a variable, so no value ever becomes part of the document."""
    names = {
        found.name: mapping.add("query", found.name, found.schema, found.required)
        for found in operation.parameters
    }
    if operation.body:
        shape = SentBody(spec, operation.body).shape
        for name, schema in shape.properties.items():
            names[name] = mapping.add("field", name, schema, name in shape.required, carries_null=True)
    body: dict[str, Any] = {"query": call.document.replace("{", "{{").replace("}", "}}")}
    if names:
        body["variables"] = {variable: f"{{{name}}}" for variable, name in names.items()}
    mapping.request |= {"bodyMode": "template", "body": body}


def with_marks(tool: dict[str, Any], call: GraphqlCall | None) -> dict[str, Any]:
    """A draft's tool, with what its method and its answer's status cannot tell."""
    if call is None:
        return tool
    response = tool.get("response", {}) | {"errorWhen": ERROR_WHEN}
    return tool | ({"destructive": True} if call.destroys else {}) | {"response": response}


class DocumentCheck:
    def __init__(self, spec: Spec) -> None:
        self._source = spec.references.root.get(SCHEMA)

    def applies_to(self, request: RequestTemplate) -> bool:
        return isinstance(self._source, str) and document_in(request.body) is not None

    @cached_property
    def _schema(self) -> Any:
        from ravensport.specs.sources.graphql_schema import build_schema

        source = str(self._source)
        return build_schema(source, None if is_sdl(source) else parse_value(source))

    def faults(self, request: RequestTemplate) -> Iterator[str]:
        import graphql as gql

        template = Template.parse(request.body["query"])
        if template.placeholders:
            yield "An argument in a GraphQL document can rewrite it. Send it under 'variables'."
            return
        try:
            document = gql.parse(template.literal_text)
        except gql.GraphQLError as error:
            yield shorten(error.message, 300)
            return
        yield from (shorten(error.message, 300) for error in gql.validate(self._schema, document))
        given = request.body.get("variables", {})
        for definition in document.definitions if isinstance(given, dict) else ():
            for variable in getattr(definition, "variable_definitions", None) or ():
                name = variable.variable.name.value
                is_required = isinstance(variable.type, gql.NonNullTypeNode) and not variable.default_value
                if is_required and name not in given:
                    yield f"The document requires ${name}, which is never sent. Add it to 'variables'."
