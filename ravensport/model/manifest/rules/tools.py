"""Rules for a tool as a whole."""

from collections.abc import Collection

from ravensport.model.manifest.model import Tool
from ravensport.model.manifest.rules.request import RequestRules
from ravensport.model.manifest.rules.schema import check_schema
from ravensport.model.manifest.schemas import InputSchema
from ravensport.model.manifest.tools import ALWAYS_WRITES
from ravensport.model.problems import Location, Report, did_you_mean, listing, shorten

# Cursor's limit, the lowest known. It counts the server's name too.
_MAX_CLIENT_NAME = 59


def check_tool(tool: Tool, at: Location, version: int, unread: Collection[Location], report: Report) -> None:
    schema = None
    if (*at, "inputSchema") not in unread:
        schema = check_schema(tool.input_schema, (*at, "inputSchema"), report)
    is_whole = not any(
        where in unread for where in (at, *((*at, f) for f in ("request", "variants", "variantBy")))
    )
    if is_whole:
        _check_choice_of_request(tool, at, schema, report)

    used = {tool.variant_by}
    for variant, where, request in tool.requests():
        rules = RequestRules(request, (*at, *where), version, schema, report)
        rules.check(unread)
        used |= rules.used
        if variant is not None and not request.description:
            report.warn(
                "no-description", (*at, *where), "Describe this variant: nothing else says what it means."
            )
        if tool.read_only and request.method in ALWAYS_WRITES:
            message = (
                f"A {request.method} changes state, so clients are told that this tool writes."
                " Remove readOnly."
            )
            report.warn("read-only-write", (*at, "readOnly"), message)

    sends_all = any(request.body_mode == "arguments" for _, _, request in tool.requests())
    for name in schema.properties if schema and is_whole and not sends_all else ():
        if name not in used:
            message = f"No request uses '{shorten(name)}', so it has no effect. Use it or remove it."
            report.warn("unused-argument", (*at, "inputSchema", "properties", name), message)
    if at not in unread and not (tool.description or (tool.request and tool.request.description)):
        report.warn("no-description", at, "Describe this tool: a model chooses by its description.")
    if tool.read_only and tool.destructive:
        report.error(
            "bad-value", (*at, "destructive"), "A read-only tool cannot be destructive. Remove one mark."
        )
    if len(tool.name) > _MAX_CLIENT_NAME:
        message = "Clients reject a name of 60 to 64 characters, counting the server's own. Keep to 40."
        report.warn("client-limit", (*at, "name"), message)


def _check_choice_of_request(tool: Tool, at: Location, schema: InputSchema | None, report: Report) -> None:
    if tool.request and tool.variants is not None:
        report.error("request-or-variants", at, "A tool has 'request' or 'variants', never both. Remove one.")
    elif not tool.request and tool.variants is None:
        report.error("request-or-variants", at, "Add a 'request', or 'variantBy' with 'variants'.")
    elif tool.variants is None:
        if tool.variant_by is not None:
            report.error(
                "bad-variants", (*at, "variantBy"), "'variantBy' needs 'variants'. Add them, or remove it."
            )
    elif tool.variant_by is None:
        report.error(
            "bad-variants", (*at, "variants"), "Add 'variantBy', naming the argument that picks one."
        )
    elif schema:
        _check_selector(tool.variant_by, tool.variants, at, schema, report)


def _check_selector(
    name: str, variants: Collection[str], at: Location, schema: InputSchema, report: Report
) -> None:
    if name not in schema.properties:
        hint = did_you_mean(name, schema.properties) or " Declare it in inputSchema.properties."
        report.error("bad-variants", (*at, "variantBy"), f"'{shorten(name)}' is no declared argument.{hint}")
        return
    where = (*at, "inputSchema", "properties", name)
    selector = schema.properties[name]
    choices = next((part["enum"] for part in schema.branches(selector) if "enum" in part), None)
    if (
        choices is None
        or schema.types(selector) != {"string"}
        or not all(isinstance(c, str) for c in choices)
    ):
        report.error("bad-variants", where, f"'{name}' must be a string with the enum {listing(variants)}.")
        return
    if extra := [choice for choice in choices if choice not in variants]:
        report.error(
            "bad-variants",
            (*where, "enum"),
            f"No variant is named {listing(extra)}. Add it, or remove it here.",
        )
    reachable = set(choices)
    for variant in variants:
        if variant not in reachable:
            message = f"Nothing can reach this variant. Add '{shorten(variant)}' to the enum of '{name}'."
            report.error("bad-variants", (*at, "variants", variant), message)
