"""A bridge as a server of the MCP SDK, which owns the protocol in both its eras."""

from collections import OrderedDict
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import mcp_types as types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError
from mcp_types.methods import validate_client_request
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ravensport import __version__
from ravensport.gateway.calls.gate import Gateway
from ravensport.gateway.calls.stages import next_stage
from ravensport.gateway.snapshot import Caller, LiveBridge
from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest.model import Skill
from ravensport.model.manifest.prompts import fill_prompt
from ravensport.model.manifest.tools import CompiledTool
from ravensport.server.mcp.protocol import complete, uncached, unknown

CALLER: ContextVar[Caller] = ContextVar("caller")
"""Who was authorized for the request that is being served."""

Context = ServerRequestContext[Any, Any]

_MAX_KEPT_LISTINGS = 128
_SKILL_TYPE = "text/markdown"
_LEGACY_RESOURCE_NOT_FOUND = -32002


class _OfBridge:
    """An attribute of the server that is the calling bridge's. The SDK only ever reads it."""

    def __init__(self, read: Callable[[LiveBridge], str | None]) -> None:
        self._read = read

    def __get__(self, server: object, owner: type) -> Any:
        return self._read(CALLER.get().bridge)

    def __set__(self, server: object, value: object) -> None:
        pass


class BridgeServer(Server[Any]):
    """One server for all bridges. One for each would need its own running manager, or a new one a call."""

    name: Any = _OfBridge(lambda bridge: bridge.slug)
    title: Any = _OfBridge(lambda bridge: bridge.manifest.title)
    description: Any = _OfBridge(lambda bridge: bridge.manifest.description)
    instructions: Any = _OfBridge(lambda bridge: bridge.instructions)

    def __init__(self, gateway: Gateway) -> None:
        super().__init__(
            "",
            version=__version__,
            get_tool_input_schema=_input_schema,
            on_list_tools=_list_tools,
            on_call_tool=self._call_tool,
            # Served even when empty: a later import may add some, and clients ask for capabilities once.
            on_list_prompts=_list_prompts,
            on_get_prompt=_get_prompt,
            on_list_resources=_list_skills,
            on_list_resource_templates=_list_no_templates,
            on_read_resource=_read_skill,
        )
        self._gateway = gateway
        (self._with_span,) = self.middleware
        self.middleware = [self._traced_if_wanted, self._listed_once]
        self._listings: OrderedDict[tuple[object, ...], HandlerResult] = OrderedDict()

    @property
    def server_info_stamp(self) -> dict[str, Any]:
        """The SDK's own is computed once for a server."""
        stamp = {
            "name": self.name,
            "version": self.version,
            "title": self.title,
            "description": self.description,
        }
        return {field: value for field, value in stamp.items() if value}

    async def _traced_if_wanted(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        return await (
            self._with_span(ctx, call_next) if self._gateway.is_traced(CALLER.get()) else call_next(ctx)
        )

    async def _listed_once(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """The SDK checks and copies a whole listing each time, so what it made is kept for the next."""
        if ctx.method != "tools/list" or not _is_plain_request(ctx):
            await next_stage()
            result = await call_next(ctx)
            await next_stage()
            return result
        caller = CALLER.get()
        key = (caller.bridge, ctx.protocol_version, *caller.tools)
        listing = self._listings.pop(key, None) or await call_next(ctx)
        self._listings[key] = listing
        if len(self._listings) > _MAX_KEPT_LISTINGS:
            self._listings.popitem(last=False)
        return listing

    async def _call_tool(self, context: Context, params: types.CallToolRequestParams) -> Any:
        caller = CALLER.get()
        if params.name not in (tools := caller.tools):
            raise unknown("tool", params.name, tools)
        await next_stage()
        call = await self._gateway.call(caller, tools[params.name], params.arguments or {})
        await next_stage()
        assert call.result
        return complete(call.result.as_mcp())


def _is_plain_request(ctx: Context) -> bool:
    """Whether the SDK would take this request's parameters, and they make no difference to the answer."""
    try:
        validate_client_request(ctx.method, ctx.protocol_version, ctx.params)
    except (KeyError, ValueError):
        return False
    return not (ctx.params or {}).get("cursor")


def _input_schema(name: str) -> Any:
    """For the SDK to compare Mcp-Param headers with. It would walk any other schema in vain, on each call."""
    tool = CALLER.get().tools.get(name)
    return tool.listing["inputSchema"] if isinstance(tool, CompiledTool) and tool.mirrors_headers else None


async def _list_tools(context: Context, params: object) -> Any:
    return uncached({"tools": [tool.listing for tool in CALLER.get().tools.values()]})


async def _list_prompts(context: Context, params: object) -> Any:
    prompts = CALLER.get().bridge.manifest.prompts
    return uncached(
        {"prompts": [prompt.model_dump(exclude={"messages"}, exclude_none=True) for prompt in prompts]}
    )


async def _get_prompt(context: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    prompts = {prompt.name: prompt for prompt in CALLER.get().bridge.manifest.prompts}
    if params.name not in prompts:
        raise unknown("prompt", params.name, prompts)
    try:
        filled = fill_prompt(prompts[params.name], params.arguments or {})
    except CallRefused as refusal:
        raise MCPError(types.INVALID_PARAMS, str(refusal)) from None
    messages = [types.PromptMessage(role=role, content=types.TextContent(text=text)) for role, text in filled]
    return types.GetPromptResult(description=prompts[params.name].description, messages=messages)


def _skills() -> dict[str, Skill]:
    bridge = CALLER.get().bridge
    return {f"skill://{bridge.slug}/{skill.name}": skill for skill in bridge.manifest.skills}


async def _list_skills(context: Context, params: object) -> Any:
    resources = [
        {"uri": uri, "mimeType": _SKILL_TYPE, **skill.model_dump(exclude={"content"}, exclude_none=True)}
        for uri, skill in _skills().items()
    ]
    return uncached({"resources": resources})


async def _list_no_templates(context: Context, params: object) -> Any:
    return uncached({"resourceTemplates": []})


async def _read_skill(context: Context, params: types.ReadResourceRequestParams) -> Any:
    skill = _skills().get(params.uri)
    if skill is None:
        is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        code = types.INVALID_PARAMS if is_modern else _LEGACY_RESOURCE_NOT_FOUND
        raise MCPError(code, "Resource not found", {"uri": params.uri})
    return uncached({"contents": [{"uri": params.uri, "mimeType": _SKILL_TYPE, "text": skill.content}]})
