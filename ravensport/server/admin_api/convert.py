"""OpenAPI to a draft manifest."""

from starlette.responses import Response

from ravensport.model.stored_spec import MAX_SPEC_BYTES, too_large
from ravensport.server.admin_api.operation import FLAG, TEXTS, AdminRequest, Operations
from ravensport.server.http.requests import read_body
from ravensport.specs.convert.draft import Selection, convert_upload
from ravensport.specs.subprocesses import in_process

operations = Operations()


@operations.add(
    "POST",
    "/convert",
    body="The OpenAPI file as it is, JSON or YAML, under any content type.",
    query={"tag": TEXTS, "path": TEXTS, "operation": TEXTS, "read_only": FLAG},
    answers={200: "A draft manifest, under a comment that names what was dropped or guessed."},
)
async def convert_spec(request: AdminRequest) -> Response:
    """Convert an OpenAPI document to a draft manifest. Nothing is stored."""
    tags, paths, names = (tuple(request.query.getlist(name)) for name in ("tag", "path", "operation"))
    selection = Selection(tags, paths, names, request.flag("read_only"))
    content = await read_body(request.http.scope, request.http.receive, MAX_SPEC_BYTES, str(too_large()))
    return Response(await in_process(convert_upload, content, selection), media_type="text/plain")
