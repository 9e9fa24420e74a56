"""Collections and commands through each place that takes a spec, and on to a real server."""

import base64
import json
import zlib

import pytest

from tests.specs.sources.reading import collection, drafted, entries, request, stored
from tests.support.exploring import bridge_explorer, stdio_explorer
from tests.support.gateway import eventually, run_command, running_gateway, unique

SECRET = "swordfish-42"
COMMANDS = f"""curl 'https://shop.test/items/7?full=true' -H 'Authorization: Bearer {SECRET}'
curl https://shop.test/items -b sid={SECRET} --json '{{"name": "Pen", "tags": ["a"]}}'
curl https://shop.test/photos -F note=Front -F 'photo=@pen.png;type=image/png'
"""
PHOTO = [*entries(note="Front"), {"key": "photo", "type": "file", "contentType": "image/png"}]
COLLECTION = collection(
    request("{{base}}/items/:item_id?full=true", "Get"),
    request(
        "{{base}}/items", "Add", method="POST", body={"mode": "raw", "raw": '{"name": "Pen", "tags": ["a"]}'}
    ),
    request("{{base}}/photos", "Upload", method="POST", body={"mode": "formdata", "formdata": PHOTO}),
    variable=entries(base="https://shop.test"),
    auth={"type": "bearer", "bearer": entries(token=SECRET)},
)
COLLECTION["item"][0]["request"]["url"] = {
    "raw": "{{base}}/items/:item_id?full=true",
    "variable": entries(item_id=7),
}


@pytest.fixture(params=[COMMANDS, json.dumps(COLLECTION)], ids=["curl", "postman"])
def file(request, tmp_path):
    (path := tmp_path / "input.txt").write_text(request.param)
    return path


def test_a_draft_calls_the_api_with_the_routes_credential(gateway, upstream, file):
    manifest = gateway.admin.post("/convert", content=file.read_text().encode("utf-16")).text
    bridge = gateway.bridge(
        manifest, upstream.url, credentials=[{"kind": "bearer", "secret": "of-the-route"}]
    )
    get, add, upload = drafted(file.read_text()).tools
    assert not bridge.call({"item_id": 9, "full": False}, get).is_error
    assert upstream.last.target == "/items/9?full=false"
    assert upstream.last.headers["authorization"] == "Bearer of-the-route"
    bridge.call({"name": "Ink", "tags": ["b"]}, add)
    assert (upstream.last.method, upstream.last.json) == ("POST", {"name": "Ink", "tags": ["b"]})
    bridge.call({"note": "Back", "photo": base64.b64encode(b"PIXELS").decode()}, upload)
    assert b"image/png\r\n\r\nPIXELS" in upstream.last.body and b"Back" in upstream.last.body


def test_convert_and_check(upstream, file, tmp_path):
    upstream.answer(text := file.read_text())
    drafts = [run_command("convert", source, input=text).stdout for source in (file, "-", upstream.url)]
    assert drafts == [drafted(text).text] * 3
    (manifest := tmp_path / "draft.json").write_text(drafts[0])
    assert run_command("check", manifest, "--against", file).returncode == 0
    manifest.write_text(drafts[0].replace('"/photos"', '"/gone"'))
    assert "/gone" in (done := run_command("check", manifest, "--against", file)).stdout + done.stderr


def test_only_the_made_document_is_stored(gateway, upstream, file):
    upstream.answer(text := file.read_text())
    names = [unique("spec") for _ in range(4)]
    for name, source in zip(names, (file, "-", upstream.url), strict=False):
        assert gateway.command("specs", "set", name, source, input=text).returncode == 0
    assert gateway.admin.put(f"/specs/{names[3]}", content=text).status_code == 201
    assert gateway.admin.post(f"/specs/{names[2]}/refresh").json()["changes"] is None
    assert {gateway.admin.get(f"/specs/{name}/document").text for name in names} == {stored(text)}
    assert SECRET not in stored(text) + gateway.log

    explorer = bridge_explorer(gateway, upstream.url, {"spec": names[3]})
    explorer.text("api_get", endpoint="GET /items/{item_id}", path_params={"item_id": 3})
    assert upstream.last.target == "/items/3"


def test_the_stdio_explorer_caches_the_made_document(upstream, file, tmp_path):
    upstream.answer(file.read_text())
    with stdio_explorer(upstream.url, CACHE_DIR=tmp_path / "cache") as explorer:
        assert "/photos" in explorer.text("api_search", query="photos")
        (cache,) = eventually(lambda: list(tmp_path.glob("cache/*.cache")))
    head, _, packed = cache.read_bytes().partition(b"\n")
    assert SECRET.encode() not in head and zlib.decompress(packed).decode() == stored(file.read_text())


def test_the_config_file(tmp_path):
    (tmp_path / "shop.sh").write_text(COMMANDS)
    (config := tmp_path / "routes.toml").write_text('[specs.shop]\nfile = "shop.sh"\n')
    with running_gateway(tmp_path / "data", "--config", config) as gateway:
        assert gateway.admin.get("/specs/shop/document").text == stored(COMMANDS)
