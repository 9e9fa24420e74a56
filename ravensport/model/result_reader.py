"""The tool that reads on in a result that was cut."""

from functools import cache, cached_property, partial
from typing import Any

from ravensport.model.manifest.arguments import ArgumentChecker
from ravensport.model.manifest.schemas import InputSchema
from ravensport.model.manifest.time_limit import within_limits
from ravensport.model.results.kept import Question, read_kept
from ravensport.model.results.shaping import MAX_QUERY_CHARS
from ravensport.model.tool import Host, Reading, Tool

_ARGUMENTS = {
    "type": "object",
    "properties": {
        "result_id": {"type": "string"},
        "query": {
            "type": "string",
            "maxLength": MAX_QUERY_CHARS,
            "description": "JMESPath over the JSON, such as items[?state=='open'].{id: id, by: user.login}",
        },
        "search": {"type": "string", "maxLength": 500, "description": "Text to find, in any letter case"},
        "offset": {"type": "integer", "description": "The item or line to start at, from 0; -1 is the last"},
    },
    "required": ["result_id"],
}


class ResultReader(Tool[Host]):
    is_read_only = True
    # Otherwise a key could get the start of a result, and never its rest.
    counts_against_rate = False

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def listing(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "description": "Reads more of a result that was cut, without calling the API again.",
            "inputSchema": _ARGUMENTS,
            "annotations": {"readOnlyHint": True, "destructiveHint": False},
        }

    async def prepare(self, arguments: dict[str, Any], host: Host) -> Reading:
        question = Question(**await within_limits(lambda: _checker().check(arguments, keeps_strays=False)))
        return Reading(question.result_id, partial(read_kept, self.name, question))


@cache
def _checker() -> ArgumentChecker:
    return ArgumentChecker(InputSchema(_ARGUMENTS))
