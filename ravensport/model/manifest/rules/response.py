"""Rules for what a manifest says of answers."""

from ravensport.model.exchange.encoding import HEADER_NAME
from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest.model import RESULT_FIELDS, Manifest, ResponseRules
from ravensport.model.manifest.tools import ManifestTool
from ravensport.model.problems import Location, Report, shorten
from ravensport.model.results.query import compiled


def check_responses(manifest: Manifest, report: Report) -> None:
    if manifest.response:
        _check(manifest.response, ("response",), report)
    for index, tool in enumerate(manifest.tools):
        at = ("tools", index)
        if tool.response:
            _check(tool.response, (*at, "response"), report)
        for _, where, request in tool.requests():
            if request.response:
                _check(request.response, (*at, *where, "response"), report)
        own = (tool.input_schema or {}).get("properties")
        if isinstance(own, dict) and RESULT_FIELDS in own and ManifestTool(tool, manifest).is_selectable:
            message = "'selectable' adds an argument of this name. Rename this one, or turn that off here."
            report.error("duplicate-name", (*at, "inputSchema", "properties", RESULT_FIELDS), message)


def _check(rules: ResponseRules, at: Location, report: Report) -> None:
    if rules.error_when:
        try:
            compiled(rules.error_when)
        except CallRefused as refusal:
            report.error("bad-value", (*at, "errorWhen"), str(refusal))
    for index, name in enumerate(rules.headers):
        if not HEADER_NAME.fullmatch(name):
            message = f"'{shorten(name)}' is no header's name. Write one such as X-Request-Id."
            report.error("bad-name", (*at, "headers", index), message)
        elif name.lower() == "set-cookie":
            message = "A cookie is a credential, which a model never sees. Remove this header."
            report.error("credential", (*at, "headers", index), message)
