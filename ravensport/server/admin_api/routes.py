"""Operations on routes."""

from typing import Any

from pydantic import BaseModel, Field
from starlette.responses import Response

from ravensport.gateway.registry import routes
from ravensport.gateway.registry.errors import Conflict, find
from ravensport.gateway.snapshot import LiveRoute
from ravensport.model.routes.model import Route
from ravensport.server.admin_api.connections import ConnectionView, Disconnected, connection_view
from ravensport.server.admin_api.operation import FLAG, AdminRequest, Operations, answer
from ravensport.store.records import Owner

operations = Operations()


class RouteView(BaseModel):
    name: str
    base_url: str
    timeout_s: float
    credentials: list[dict[str, Any]] = Field(description="Each with its id, and without its secrets.")
    headers: dict[str, str]
    allow_http: bool
    max_concurrency: int
    max_queue: int
    propagate_trace: bool
    ca_pem: str | None = None
    owner: Owner
    fault: str | None = Field(description="Why the route is disabled, if it is.")
    connection: ConnectionView | None = Field(description="Of a credential that fetches tokens.")


class ChangedRoute(RouteView):
    disconnected: Disconnected | None = Field(None, description="Only after a change that ended its tokens.")


class RouteList(BaseModel):
    routes: list[RouteView]


_READ_ONLY = ChangedRoute.model_fields.keys() - Route.model_fields.keys()


@operations.add("GET", "/routes", answers={200: RouteList})
async def list_routes(request: AdminRequest) -> Response:
    """List the routes."""
    return answer(
        RouteList(routes=[_view(route) for _, route in sorted(request.state.snapshot.routes.items())])
    )


@operations.add("GET", "/routes/{name}", answers={200: RouteView})
async def get_route(request: AdminRequest) -> Response:
    """Show a route, without its secrets."""
    route = find("route", request.path["name"], request.state.snapshot.routes)
    return answer(_view(route), version=route.record.version)


@operations.add(
    "PUT", "/routes/{name}", body=Route, answers={200: ChangedRoute, 201: RouteView}, query={"sign_out": FLAG}
)
async def put_route(request: AdminRequest) -> Response:
    """Create or replace a route. A secret that is left out is kept, unless the origin changes."""
    table = await request.json()
    if isinstance(table, dict):
        # What GET answered can be edited and sent back.
        table = {field: value for field, value in table.items() if field not in _READ_ONLY}
    name = request.path["name"]
    try:
        saved = await routes.put_route(
            request.state, name, table, request.precondition, sign_out=request.flag("sign_out")
        )
    except routes.WouldSignOut:
        raise Conflict(
            "This change of address, kind, client or scopes would sign the route out. Run `ravensport routes"
            f" disconnect {name}` first, or repeat the request with ?sign_out=true."
        ) from None
    route = find("route", name, request.state.snapshot.routes)
    view = _view(route)
    if saved.forgotten:
        revoked, detail = await saved.forgotten.revoke(request.services.sender)
        view = ChangedRoute(**dict(view), disconnected=Disconnected(revoked=revoked, detail=detail))
    return answer(view, 201 if saved.is_new else 200, route.record.version)


@operations.add("DELETE", "/routes/{name}", answers={204: None})
async def delete_route(request: AdminRequest) -> Response:
    """Delete a route that no bridge uses, and revoke its tokens."""
    if forgotten := await routes.delete_route(request.state, request.path["name"], request.precondition):
        await forgotten.revoke(request.services.sender)
    return Response(status_code=204)


def _view(route: LiveRoute) -> RouteView:
    return RouteView(
        name=route.record.name,
        owner=route.record.owner,
        fault=route.fault,
        connection=connection_view(route) if route.route.token_credential else None,
        **route.route.shown(),
    )
