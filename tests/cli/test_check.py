import json
from pathlib import Path

import pytest
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from ravensport.cli import main
from ravensport.model.documents import jsonc
from tests.support.gateway import one_tool, run_command
from tests.support.requirements import REPOSITORY

GOOD = one_tool({"method": "delete", "path": "/things/{id}"}, {"id": "string"}, ["id"])
BAD = one_tool({"path": "things"})
SPEC = "{openapi: 3.0.3, servers: [{url: /v2}], paths: {'/things/{n}': {delete: {deprecated: true}}}}"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    Path("api.yaml").write_text(SPEC)
    for name, manifest in {"good.json": GOOD, "bad.json": BAD, "warned.json": GOOD | {"author": "A"}}.items():
        Path(name).write_text(json.dumps(manifest, indent=1))


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        (["good.json"], 0, "good.json: ok, 1 call, about "),
        (["warned.json"], 0, "ok, 1 warning, 1 call, about "),
        (["bad.json", "good.json"], 1, "bad.json:8: error bad-path: A path must start with /."),
        (["good.json", "--base-url", "https://h.test/v2/"], 0, "DELETE  https://h.test/v2/things/{id}\n"),
        (["good.json", "--base-url", "h.test/v2"], 2, "full http or https URL"),
        (["good.json", "--base-url", "https://u:hunter2@h.test"], 2, "no user name or password"),
        (["good.json", "--against", "api.yaml"], 0, "ok, 1 warning, 1 call"),
        (["good.json", "--against", "api.yaml", "--base-url", "https://h.test/v2"], 0, "warning deprecated"),
        (["good.json", "--against", "api.yaml", "--base-url", "https://h.test"], 1, "/v2 is missing"),
        (["bad.json", "--against", "api.yaml"], 1, "refused, 1 error\n"),
        (["good.json", "--against", "good.json"], 2, "a manifest, not an OpenAPI document"),
        (["good.json", "--against", "none.yaml"], 2, "--against"),
        (["good.json", "--against", ""], 2, "--against"),
        ([], 2, "PATH"),
        (["none.json"], 2, "does not exist"),
        (["empty"], 2, "no .json file"),
    ],
)
def test_exit_codes(arguments, status, says):
    result = run("check", *arguments)
    assert result.exit_code == status
    assert says in result.output
    assert "hunter2" not in result.output


def test_json_output():
    done = run_command("check", "good.json", "bad.json", "--json")
    call = {"tool": "t", "variant": None, "method": "DELETE", "path": "/things/{id}"}
    problem = {"severity": "error", "code": "bad-path", "pointer": "/tools/0/request/path", "line": 8}
    problem["message"] = "A path must start with /."
    assert (done.returncode, done.stderr) == (1, "")
    printed = json.loads(done.stdout)
    assert 30 < printed["files"][0].pop("tokens") < 70
    assert printed == {
        "files": [
            {"path": "good.json", "ok": True, "problems": [], "calls": [call]},
            {"path": "bad.json", "ok": False, "problems": [problem], "calls": [], "tokens": None},
        ]
    }


def test_a_spec_may_come_from_a_url_or_standard_input(upstream):
    upstream.answer(SPEC, headers={"Content-Type": "application/yaml"})
    for source in (f"{upstream.url}/api.yaml", "-"):
        done = run_command("check", "good.json", "--against", source, input=SPEC)
        assert done.returncode == 0
        assert "good.json:9: warning deprecated" in done.stdout + done.stderr


def test_a_folder_is_searched_for_manifests_alone():
    for name in ("b.JSON", "a/c.jsonc", ".vscode/settings.json", "manifest.schema.json", "notes.md"):
        Path("all", name).parent.mkdir(parents=True, exist_ok=True)
        Path("all", name).write_text(json.dumps(GOOD))
    checked = json.loads(run("check", "all", "--json").stdout)["files"]
    assert [Path(file["path"]) for file in checked] == [Path("all/a/c.jsonc"), Path("all/b.JSON")]


def test_a_config_file_is_checked_with_its_manifests():
    config = '[routes.r]\nbase_url = "https://h.test/v2"\n[bridges.b]\nroute = "r"\nmanifest = "{}"\n'
    for name, status, says in [
        ("good.json", 0, "https://h.test/v2/things/{id}"),
        ("bad.json", 1, "bad.json:8:"),
    ]:
        Path("routes.toml").write_text(config.format(name))
        result = run("check", "routes.toml")
        assert (result.exit_code, says in result.output) == (status, True)


def test_a_manifest_cannot_write_control_codes_to_the_terminal():
    Path("odd.json").write_text(json.dumps(GOOD | {"\x1b]0;title\x07": 1}))
    assert "\\x1b]0;title\\x07" in run("check", "odd.json").output


def test_the_published_schema_is_current_and_fits_the_shipped_manifests():
    published = (REPOSITORY / "docs/manifest.schema.json").read_text(encoding="utf-8")
    assert run("schema").stdout == published, "run: ravensport schema > docs/manifest.schema.json"
    Draft202012Validator.check_schema(schema := json.loads(published))
    validator = Draft202012Validator(schema)
    for file in (REPOSITORY / "manifests").glob("*.json"):
        validator.validate(jsonc.parse(file.read_text(encoding="utf-8")))
    assert not validator.is_valid(one_tool({"querry": {}}))
