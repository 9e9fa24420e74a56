import io
import json
import stat
import struct
import zipfile

import pytest

from ravensport.model.problems import Refused
from ravensport.specs.openapi.packing import pack, unpack
from tests.server.console.client import signed_in
from tests.support.exploring import small_spec, stdio_explorer
from tests.support.gateway import run_command, unique

MAIN = "openapi: 3.0.3\ninfo: {title: Pets}\npaths:\n  /pets: {$ref: paths/pets.yaml}\n"
PETS = "get: {operationId: listPets, parameters: [$ref: '../../common/all.json#/Limit']}"
FILES = {
    "repo/api/main.yaml": MAIN,
    "repo/api/paths/pets.yaml": PETS,
    "repo/common/all.json": json.dumps({"openapi": "3.0.3", "Limit": {"name": "limit", "in": "query"}}),
    "repo/package.json": "{}",
    "__MACOSX/openapi.yaml": MAIN,
}


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_zip_works_wherever_a_spec_does(gateway, upstream, tmp_path):
    (file := tmp_path / "spec.zip").write_bytes(content := zipped(FILES))
    draft = run_command("convert", file).stdout
    assert '"limit": "{limit}"' in draft
    assert gateway.admin.post("/convert", content=content).text == draft
    upstream.answer(content)
    assert run_command("convert", f"{upstream.url}/spec.zip").stdout == draft
    by_api, by_command, by_console = (unique("pets") for _ in range(3))
    assert gateway.admin.put(f"/specs/{by_api}", content=content).status_code == 201
    assert gateway.command("specs", "set", by_command, file).returncode == 0
    with signed_in(gateway) as console:
        console.send("/import", {"name": by_console}, {"file": ("spec.zip", content)})
    for name in (by_api, by_command, by_console):
        stored = gateway.admin.get(f"/specs/{name}/document").content
        assert gateway.admin.post("/convert", content=stored).text == draft
    with stdio_explorer(file) as explorer:
        assert "limit" in explorer.text("api_endpoint", endpoint="listPets")


def test_no_ref_leads_out_of_a_zip(tmp_path):
    (outside := tmp_path / "outside.yaml").write_text("get: {}")
    link = zipfile.ZipInfo("link.yaml")
    link.external_attr = stat.S_IFLNK << 16
    targets = {
        "/up": "../outside.yaml",
        "/abs": str(outside),
        "/escaped": "%2E%2E/outside.yaml",
        "/link": "link.yaml",
    }
    spec = small_spec("/a")
    spec["paths"] |= {path: {"$ref": target} for path, target in targets.items()}
    stored = unpack(pack(zipped({"openapi.json": json.dumps(spec), link: str(outside)})).packed)
    assert [found.key for found in stored.operations] == ["GET /a"]
    reasons = [found.reason.split(" ", 3)[3] for found in stored.broken]
    assert reasons == ["is outside the zip"] * 3 + ["is no file in the zip"]


def test_a_zip_of_graphql_files_is_one_schema():
    files = {"a.graphql": "type Query { pet: Pet }", "more/b.graphqls": "type Pet { id: ID }"}
    assert list(pack(zipped(files)).operations) == ["POST /graphql#pet"]


def claiming(size):
    content = bytearray(zipped({"openapi.yaml": MAIN * 1000}))
    struct.pack_into("<I", content, content.index(b"PK\x01\x02") + 24, size)
    return bytes(content)


BAD_ZIPS = {
    "leads out of it": lambda: zipped(FILES | {"a/../../b.yaml": ""}),
    "'/etc/b.yaml'": lambda: zipped({"/etc/b.yaml": ""}),
    "several specs: 'a.yaml'": lambda: zipped({"a.yaml": MAIN, "b.yaml": MAIN}),
    "has no JSON or YAML file": lambda: zipped({}),
    "'a.yaml', line": lambda: zipped({"a.yaml": f"{MAIN}x: [}}"}),
    "is damaged": lambda: zipped(FILES)[:-40],
    "Make it again": lambda: claiming(10),
    "at most 64 MB": lambda: claiming(65 * 2**20),
    "another compression": lambda: zipped(FILES, zipfile.ZIP_BZIP2),
    "over 20,000 files": lambda: zipped(dict.fromkeys(map(str, range(20_001)), ""), zipfile.ZIP_STORED),
}


@pytest.mark.parametrize("reason", BAD_ZIPS)
def test_a_bad_zip_is_refused(reason):
    with pytest.raises(Refused, match=reason):
        pack(BAD_ZIPS[reason]())


def test_convert_fetches_with_a_routes_credential(gateway, upstream, tmp_path):
    secret, out = "spec-secret-81b7d2", tmp_path / "draft.json"
    route = gateway.put_route(f"{upstream.url}/v1", credentials=[{"kind": "bearer", "secret": secret}])
    upstream.answer(json.dumps(small_spec("/a", "/b", info={"title": f"For {secret}"})))
    before = gateway.admin.get("/specs").json()["specs"]
    done = gateway.command("convert", f"{upstream.url}/spec", "--route", route, "--path", "/b", "--out", out)
    assert "Converted 1 operation into" in done.stderr
    assert (upstream.last.target, upstream.last.headers["authorization"]) == ("/spec", f"Bearer {secret}")
    assert '"path": "/b"' in out.read_text()
    assert secret not in out.read_text()
    assert len(gateway.admin.get("/specs").json()["specs"]) == len(before)

    elsewhere = upstream.url.replace("127.0.0.1", "localhost")
    for source, name, reason in (
        (elsewhere, route, "credential only goes to"),
        (upstream.url, "nowhere", "nowhere"),
        (out, route, "Give SPEC as a full URL"),
    ):
        assert reason in gateway.command("convert", source, "--route", name).stderr
    assert len(upstream.requests) == 1
