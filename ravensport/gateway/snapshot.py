"""Everything that a call needs, in memory and immutable. A change swaps in a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ravensport.model.exchange.redaction import Redactor
from ravensport.model.exchange.request import CallRefused
from ravensport.model.manifest.model import Manifest
from ravensport.model.manifest.reader import load
from ravensport.model.manifest.tools import CompiledTool
from ravensport.model.routes.credentials import TokenCredential
from ravensport.model.routes.grants import ConnectionState, Grant, binding_of, state_of
from ravensport.specs.explorer.tools import INSTRUCTIONS, ExplorerOptions, ExplorerTool
from ravensport.store.records import BridgeRecord, KeyRecord, RouteRecord, SpecRecord, digest_of
from ravensport.store.state import Delta
from ravensport.upstream.signing import redactor_for, secrets_of_grant

AnyTool = CompiledTool | ExplorerTool

_OPERATOR = "admin"


class LiveRoute:
    def __init__(self, record: RouteRecord) -> None:
        self.record = record
        self.route = record.route

    @cached_property
    def redactor(self) -> Redactor:
        return redactor_for(self.route).including(secrets_of_grant(self.record.grant))

    @property
    def token_credential(self) -> TokenCredential:
        assert self.route.token_credential
        return self.route.token_credential

    @cached_property
    def binding(self) -> str:
        return binding_of(self.route, self.token_credential) if self.route.token_credential else ""

    @cached_property
    def grant(self) -> Grant:
        """Its tokens. Those that were obtained for another address or client are never used."""
        stored = self.record.grant
        return stored if stored and stored.binding == self.binding else Grant(self.binding)

    @property
    def connection(self) -> tuple[ConnectionState, str]:
        was_other = self.record.grant is not None and self.record.grant is not self.grant
        return state_of(self.token_credential, self.grant, was_other=was_other)

    @cached_property
    def fault(self) -> str | None:
        """Why it cannot be used, if so."""
        if self.record.owner == "none":
            return "it was removed from the config file"
        return self.record.fault or ("its secrets must be stored again" if self.route.lacks_secrets else None)

    @property
    def destination(self) -> object:
        """Where a request goes, and as whom."""
        route = self.route
        return self.record.name, route.root, route.credentials, route.headers, route.ca_pem

    def check_usable(self) -> None:
        if self.fault:
            raise CallRefused(
                f"The route '{self.record.name}' is disabled: {self.fault}. An operator must mend it."
            )


class LiveBridge:
    """Compiled on first use, so that a bridge nobody calls costs only its text."""

    def __init__(self, record: BridgeRecord) -> None:
        self.record = record
        self.slug = record.slug

    @cached_property
    def manifest(self) -> Manifest:
        return load(self.record.text)

    @cached_property
    def tools(self) -> Mapping[str, AnyTool]:
        explorer = ExplorerOptions.of(self.manifest)
        return {
            **{tool.name: CompiledTool(tool, self.manifest) for tool in self.manifest.tools},
            **(explorer.tools if explorer else {}),
        }

    @cached_property
    def tools_without_api_request(self) -> Mapping[str, AnyTool]:
        """With an explorer that says it only reads."""
        explorer = ExplorerOptions.of(self.manifest)
        return {**self.tools, **replace(explorer, allow_write=False).tools} if explorer else self.tools

    def definition_of(self, name: str) -> object:
        return [tool for tool in self.manifest.tools if tool.name == name], self.manifest.explorer

    @property
    def instructions(self) -> str | None:
        parts = (INSTRUCTIONS if self.manifest.explorer else None, self.manifest.instructions)
        return "\n\n".join(filter(None, parts)) or None

    @property
    def fault(self) -> str | None:
        """Why it does not serve, if so."""
        if self.record.owner == "none":
            return "it was removed from the config file"
        return None if self.record.enabled else "it is disabled"


@dataclass(frozen=True, slots=True)
class Caller:
    """Who calls which bridge. All of it comes from one snapshot, so a call never sees half a change."""

    key: KeyRecord
    bridge: LiveBridge
    route: LiveRoute
    address: str = ""
    """Where the caller reaches the gateway, for links."""

    @property
    def is_operator(self) -> bool:
        return self.key.id == _OPERATOR

    @property
    def tools(self) -> Mapping[str, AnyTool]:
        """Those in its key's scope. To the caller, no other exists."""
        scopes, tools = self.key.scopes, self.bridge.tools
        if not scopes.read_only and scopes.tools is None:
            return tools
        if not scopes.allows("api_request", is_read_only=False):
            tools = self.bridge.tools_without_api_request
        return {
            name: tool for name, tool in tools.items() if scopes.allows(name, is_read_only=tool.is_read_only)
        }


@dataclass(frozen=True)
class Snapshot:
    generation: int = 0
    routes: Mapping[str, LiveRoute] = field(default_factory=dict)
    bridges: Mapping[str, LiveBridge] = field(default_factory=dict)
    keys: Mapping[str, Mapping[str, KeyRecord]] = field(default_factory=dict)
    """By slug, then by digest."""
    specs: Mapping[str, SpecRecord] = field(default_factory=dict)

    def caller(self, key: KeyRecord) -> Caller:
        bridge = self.bridges[key.slug]
        return Caller(key, bridge, self.routes[bridge.record.route])

    def operator(self, slug: str) -> Caller:
        """An operator who tries a tool."""
        return self.caller(KeyRecord(_OPERATOR, slug, "(admin)", "", 0, None))

    def key_for(self, slug: str, presented: str) -> KeyRecord | None:
        digest = digest_of(presented)
        keys = self.keys.get(slug, {})
        key = keys.get(digest) or next(
            (key for key in keys.values() if key.client and key.accepts(digest)), None
        )
        return key if key and key.accepts(digest) and not self._is_suspended(key) else None

    def still_admits(self, caller: Caller, tool: AnyTool) -> bool:
        """Whether a call that was planned under an earlier snapshot would be the same call in this one."""
        keys = self.keys.get(caller.bridge.slug, {}).values()
        key = (
            caller.key if caller.is_operator else next((key for key in keys if key.id == caller.key.id), None)
        )
        if caller.bridge.slug not in self.bridges or key is None or key.is_expired or self._is_suspended(key):
            return False
        now = self.caller(key)
        return (
            not (now.bridge.fault or now.route.fault)
            and now.bridge.record.approval == caller.bridge.record.approval
            and now.route.destination == caller.route.destination
            and now.bridge.definition_of(tool.name) == caller.bridge.definition_of(tool.name)
        )

    def _is_suspended(self, key: KeyRecord) -> bool:
        return key.client is not None and not self.bridges[key.slug].record.oauth

    def after(self, delta: Delta) -> "Snapshot":
        if delta.generation == self.generation:
            return self
        routes, bridges, keys = dict(self.routes), dict(self.bridges), dict(self.keys)
        for name, route in delta.routes.items():
            routes.pop(name, None)
            if route:
                routes[name] = LiveRoute(route)
        for slug, bridge in delta.bridges.items():
            before = bridges.pop(slug, None)
            keys.pop(slug, None)
            if bridge:
                bridges[slug] = before if before and before.record == bridge else LiveBridge(bridge)
                keys[slug] = {key.digest: key for key in delta.keys.get(slug, ())}
        specs = {name: spec for name, spec in {**self.specs, **delta.specs}.items() if spec}
        return Snapshot(delta.generation, routes, bridges, keys, specs)
