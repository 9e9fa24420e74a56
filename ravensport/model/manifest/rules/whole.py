"""Rules across a manifest, and between a manifest and its route."""

from collections.abc import Collection, Iterable

from ravensport.model.exchange.request import SAFE_METHODS
from ravensport.model.exchange.slots import Slot
from ravensport.model.manifest.model import EXPLORER_TOOLS, Manifest
from ravensport.model.manifest.rules.placeholders import TextRules
from ravensport.model.manifest.rules.request import filled_slots
from ravensport.model.manifest.rules.tools import check_tool
from ravensport.model.problems import Location, Report, shorten


def check_manifest(manifest: Manifest, unread: Collection[Location], report: Report) -> None:
    _check_unique((tool.name for tool in manifest.tools), ("tools",), report)
    _check_unique((prompt.name for prompt in manifest.prompts), ("prompts",), report)
    _check_unique((skill.name for skill in manifest.skills), ("skills",), report)
    _check_has_tools(manifest, unread, report)
    version = 2 if ("version",) in unread else manifest.version
    for index, tool in enumerate(manifest.tools):
        check_tool(tool, ("tools", index), version, unread, report)
    for index, prompt in enumerate(manifest.prompts):
        at = ("prompts", index)
        names = [argument.name for argument in prompt.arguments]
        _check_unique(names, (*at, "arguments"), report)
        declared = None if (*at, "arguments") in unread else dict.fromkeys(names)
        for number, message in enumerate(prompt.messages):
            where = (*at, "messages", number, "content")
            TextRules(version, declared, "the prompt's arguments", report).check(message.content, where)


def check_against_route(
    manifest: Manifest, credentials: Collection[Slot], fixed_headers: Collection[str], report: Report
) -> None:
    fixed = {Slot("header", name.lower()) for name in fixed_headers}
    in_body = {slot.name for slot in credentials if slot.place == "body"}
    for index, tool in enumerate(manifest.tools):
        properties = (tool.input_schema or {}).get("properties")
        clashing = (
            [name for name in properties if name.lower() in in_body] if isinstance(properties, dict) else []
        )
        for _, within, request in tool.requests():
            at = ("tools", index, *within)
            sends_arguments = request.body_mode == "arguments"
            for slot, where in filled_slots(request, clashing if sends_arguments else ()).items():
                if slot in credentials:
                    message = (
                        f"The route puts its credential in the {slot.place} as '{slot.name}'. Remove it here."
                    )
                    report.error("credential", (*at, *where), message)
                elif slot in fixed:
                    message = (
                        "The route fixes this header, and its value wins. Remove it from one of the two."
                    )
                    report.warn("route-header", (*at, *where), message)
            if in_body and request.method in SAFE_METHODS:
                message = f"A {request.method} has no body, so it goes without the route's body credential."
                report.warn("credential-not-sent", (*at, "method"), message)


def _check_has_tools(manifest: Manifest, unread: Collection[Location], report: Report) -> None:
    if not (
        manifest.tools or manifest.explorer or any(at in unread for at in ((), ("tools",), ("explorer",)))
    ):
        if "tools" in manifest.model_fields_set:
            report.error("too-few", ("tools",), "'tools' must not be empty.")
        else:
            report.error("missing-field", ("tools",), "Add the field 'tools', or in version 2 an 'explorer'.")
    for index, tool in enumerate(manifest.tools if manifest.explorer else ()):
        if tool.name.lower() in EXPLORER_TOOLS:
            message = f"The name '{tool.name}' belongs to the explorer. Choose another."
            report.error("duplicate-name", ("tools", index, "name"), message)


def _check_unique(names: Iterable[str], at: Location, report: Report) -> None:
    seen = set()
    for index, name in enumerate(names):
        if name and name.lower() in seen:
            message = f"The name '{shorten(name)}' is taken; letter case makes no difference. Choose another."
            report.error("duplicate-name", (*at, index, "name"), message)
        seen.add(name.lower())
