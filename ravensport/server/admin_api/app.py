"""Puts the operations behind the admin token."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ravensport.gateway.services import Services
from ravensport.server.admin_api import approvals, bridges, calls, keys, routes, specs, status
from ravensport.server.admin_api.description import describe
from ravensport.server.admin_api.operation import AdminRequest, authorize
from ravensport.server.http.requests import public_address

PREFIX = "/admin/api"
OPERATIONS = [
    operation
    for module in (routes, bridges, keys, calls, approvals, specs, status)
    for operation in module.operations
]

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
            operation = by_method.get(request.method) or by_method["GET"]
            operation.check_query(request)
            # So that an operator sees at once what they changed through another worker or replica.
            await services.state.look_again()
            response = await AdminRequest(request, services).run(operation.handler)
            response.headers.update(_HEADERS)
            return response

        return Route(PREFIX + path, endpoint, methods=list(by_method))

    paths = dict.fromkeys(operation.path for operation in OPERATIONS)
    return [
        *map(route, paths),
        Route(f"{PREFIX}/openapi.json", description),
        routes.callback_route(services),
    ]
