"""What a balancer and a monitor ask: /healthz, /readyz and /metrics."""

import asyncio

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ravensport.gateway.services import Services
from ravensport.server.admin_api.operation import authorize


def health_routes(services: Services) -> list[Route]:
    async def alive(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(request: Request) -> Response:
        if services.draining.is_set():
            return JSONResponse({"status": "draining"}, 503)
        if services.state.seconds_out_of_step > services.settings.stale_reads_s:
            return JSONResponse({"status": "stale", "database": "unreachable"}, 503)
        # Reads go on without the database. A 503 here would have a balancer drop every replica at once.
        return JSONResponse(
            {"status": "ok"}
            if services.state.is_current
            else {"status": "degraded", "database": "unreachable"}
        )

    async def metrics(request: Request) -> Response:
        await authorize(request, services, "/metrics")
        return Response(
            await asyncio.to_thread(services.metrics.exposition), media_type=CONTENT_TYPE_PLAIN_0_0_4
        )

    return [Route("/healthz", alive), Route("/readyz", ready), Route("/metrics", metrics)]
