"""A spec as it is written, and what a tool loses of it. Only the parser is the product's."""

import os
import re
from urllib.parse import unquote

from ravensport.model.exchange.slots import names_a_credential
from ravensport.specs.openapi.parsing import parse_value

METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace", "query")
# HTTP itself derives these from the request.
DERIVED_HEADERS = ("content-type", "content-length", "host")
_SECRET_NAME = re.compile(r"(x-)?(token|key|secret|auth|jwt)|.*(session(id)?|-token|-key)", re.IGNORECASE)
_SECRET_PROSE = re.compile(r".{0,20}(authenticat|api key|access token|oauth)", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def _sent(tool, parameter):
    section = {"query": "query", "header": "headers", "cookie": "cookies"}.get(parameter.get("in"))
    return str(tool["request"].get(section, {}).get(parameter.get("name"), ""))


class RawSpec:
    def __init__(self, path):
        self._path = path
        self._files = {}
        self.root = self._load(path)
        self.root["x-files"] = self._files
        schemes = self.root.get("components", {}).get("securitySchemes") or self.root.get(
            "securityDefinitions", {}
        )
        self._keys = {(found.get("in"), found.get("name", "").lower()) for found in schemes.values()}

    def _load(self, path):
        """The file's value, with each reference to a file turned into one within the root."""
        value = parse_value(path.read_text(encoding="utf-8"))
        pending, seen = [value], set()
        while pending:
            node = pending.pop()
            if isinstance(node, dict | list) and id(node) not in seen:
                seen.add(id(node))
                pending += node.values() if isinstance(node, dict) else node
                if isinstance(node, dict) and isinstance(node.get("$ref"), str):
                    node["$ref"] = self._within_root(node["$ref"], path)
        return value

    def _within_root(self, reference, path):
        location, _, fragment = reference.partition("#")
        target = (path.parent / location).resolve() if location else path
        if target == self._path:
            return f"#{fragment}"
        if not target.is_file():
            return reference
        name = os.path.relpath(target, self._path.parent).replace(os.sep, "-")
        if name not in self._files:
            self._files[name] = None
            self._files[name] = self._load(target)
        return f"#/x-files/{name}{fragment}"

    def resolve(self, node):
        while isinstance(node, dict) and "$ref" in node:
            target = self.root if node["$ref"].startswith("#") else {}
            for step in unquote(node["$ref"]).split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                target = target[int(step)] if isinstance(target, list) else target.get(step, {})
            node = target | {key: value for key, value in node.items() if key != "$ref"}
        return node if isinstance(node, dict) else {}

    def operations(self):
        """Each one's method, path and object, with its path's parameters merged in."""
        for path, written in self.root.get("paths", {}).items():
            item = self.resolve(written)
            nodes = {name: item[name] for name in METHODS if name in item} | item.get(
                "additionalOperations", {}
            )
            for method, node in nodes.items():
                node = self.resolve(node)
                parameters = map(self.resolve, [*item.get("parameters", ()), *(node.get("parameters") or ())])
                merged = {(found.get("in"), found.get("name")): found for found in parameters}
                yield method.upper(), path, node | {"parameters": list(merged.values())}

    def is_credential(self, parameter):
        place, name = parameter.get("in"), parameter.get("name", "")
        is_named_so = place in ("query", "header", "cookie") and names_a_credential(name)
        is_described_so = _SECRET_NAME.fullmatch(name) and _SECRET_PROSE.match(
            parameter.get("description", "")
        )
        return (
            is_named_so or (place != "path" and bool(is_described_so)) or (place, name.lower()) in self._keys
        )

    def known_value(self, parameter):
        """Whether the spec says what to send, so that a model which had to would be guessing or copying."""
        schema = self.resolve(parameter.get("schema", parameter))
        is_protocol = parameter["in"] == "header" and parameter["name"].lower() in (
            "accept",
            *DERIVED_HEADERS,
        )
        has_default = parameter["in"] != "path" and schema.get("default") not in (None, "", [])
        return is_protocol or has_default or "const" in schema or len(schema.get("enum", ())) == 1

    def demands(self, operation, tool):
        """What the tool requires of a model, though the route or the spec has it."""
        required = set(tool["inputSchema"].get("required", ()))
        for parameter in operation["parameters"]:
            if required & set(_PLACEHOLDER.findall(_sent(tool, parameter))):
                if self.is_credential(parameter):
                    yield "a credential"
                elif self.known_value(parameter):
                    yield "a value that the spec gives"

    def losses(self, path, operation, tool):
        request, arguments = tool["request"], tool["inputSchema"]["properties"]
        fixed = sum(found["in"] == "path" and self.known_value(found) for found in operation["parameters"])
        if len(re.findall(r"\{|/:", path.partition("#")[0])) > request["path"].count("{") + fixed:
            yield "a path parameter"
        body = self.resolve(operation.get("requestBody")).get("content", {})
        chosen = body.get(request.get("contentType", "application/json")) or next(iter(body.values()), {})
        schema = self.resolve(self.resolve(chosen).get("schema"))
        fields = self._fields(schema)
        # A closed object without fields, as Stripe gives each GET, has nothing to lose.
        has_body = bool(body) and bool(fields or schema.get("additionalProperties") is not False)
        for parameter in operation["parameters"]:
            place, name = parameter.get("in"), parameter.get("name", "")
            if place in ("body", "formData"):
                has_body = True
                fields |= {name} if place == "formData" else self._fields(parameter.get("schema"))
            elif place == "path" or self.is_credential(parameter):
                continue
            elif place == "querystring":
                [content] = parameter["content"].values()
                if not self._fields(content.get("schema")) <= request.get("query", {}).keys():
                    yield "the query string"
            elif not (place == "header" and name.lower() in DERIVED_HEADERS):
                # A schema that would be too large gathers its rarer query parameters in one object.
                gathered = "{other_query}" if place == "query" and "other_query" in arguments else ""
                sent = _sent(tool, parameter) or gathered
                if not (
                    set(_PLACEHOLDER.findall(sent)) & arguments.keys()
                    or (sent and self.known_value(parameter))
                ):
                    yield f"a {place} parameter"
        template = arguments if request.get("bodyMode") == "arguments" else request.get("body")
        if has_body and template is None:
            yield f"the body of a {request['method']}"
        elif isinstance(template, dict) and not fields <= template.keys():
            yield "a field of the body"

    def _fields(self, schema, depth=0):
        """The writable properties of an object, in any of its parts or alternatives."""
        schema = self.resolve(schema)
        fields = {name for name, node in schema.get("properties", {}).items() if not self._is_read_only(node)}
        parts = [part for key in ("allOf", "oneOf", "anyOf") for part in schema.get(key, ())]
        return fields.union(*(self._fields(part, depth + 1) for part in parts if depth < 5))

    def _is_read_only(self, node):
        node = self.resolve(node)
        return node.get("readOnly") or any(map(self._is_read_only, node.get("allOf", ())))
