"""Puts the operations behind the admin token, and turns their errors into answers."""

from dataclasses import asdict

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ravensport.gateway.registry.errors import Conflict, NotFound, Stale
from ravensport.gateway.services import Services
from ravensport.model.problems import Refused
from ravensport.server.admin_api import (
    approvals,
    bridges,
    calls,
    connections,
    convert,
    keys,
    routes,
    specs,
    status,
)
from ravensport.server.admin_api.description import describe
from ravensport.server.admin_api.operation import AdminRequest, Operation, authorize
from ravensport.server.http.requests import problem_response, public_address
from ravensport.store.records import StoreUnavailable

PREFIX = "/admin/api"
OPERATIONS = [
    operation
    for module in (routes, connections, bridges, keys, calls, approvals, specs, convert, status)
    for operation in module.operations
]

_STATUSES = {NotFound: 404, Conflict: 409, Stale: 412, StoreUnavailable: 503}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


def admin_routes(services: Services) -> list[Route]:
    async def description(request: Request) -> Response:
        await authorize(request, services)
        return JSONResponse(
            describe(OPERATIONS, public_address(request, services.settings.public_url) + PREFIX)
        )

    def route(path: str) -> Route:
        by_method = {operation.method: operation for operation in OPERATIONS if operation.path == path}

        async def endpoint(request: Request) -> Response:
            await authorize(request, services)
            response = await _run(
                by_method.get(request.method) or by_method["GET"], AdminRequest(request, services)
            )
            response.headers.update(_HEADERS)
            return response

        return Route(PREFIX + path, endpoint, methods=list(by_method))

    paths = dict.fromkeys(operation.path for operation in OPERATIONS)
    return [
        *map(route, paths),
        Route(f"{PREFIX}/openapi.json", description),
        connections.callback_route(services),
    ]


async def _run(operation: Operation, request: AdminRequest) -> Response:
    operation.check_query(request.http)
    # So that an operator sees at once what they changed through another worker or replica.
    await request.state.look_again()
    try:
        return await operation.handler(request)
    except Refused as refusal:
        status = 413 if refusal.problems[0].code == "too-large" else 422
        return problem_response(
            status, str(refusal), problems=[asdict(problem) for problem in refusal.problems]
        )
    except (NotFound, Conflict, Stale, StoreUnavailable) as error:
        return problem_response(_STATUSES[type(error)], str(error))
