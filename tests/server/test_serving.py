import socket
from contextlib import ExitStack
from dataclasses import replace

import httpx
import pytest

from tests.support.gateway import assert_no_traceback, eventually, one_tool, run_command, running_gateway


def manifest(number):
    return one_tool({"method": "GET", "path": f"/{number}"})


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(url).port)) == 0


def test_a_port_in_use_is_named_and_nothing_is_made(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run_command("serve", "--port", port, "--data-dir", tmp_path / "data")
    assert done.returncode == 1
    assert f"port {port}: Address already in use" in done.stderr
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("host", ["", "é" * 70])
def test_what_is_no_host_is_refused(tmp_path, host):
    done = run_command("serve", "--host", host, "--port", 0, "--data-dir", tmp_path)
    assert done.stderr.startswith("Error: ")
    assert "--host" in done.stderr


def test_a_change_through_one_worker_holds_at_once_on_all(tmp_path, upstream):
    with running_gateway(tmp_path, "--workers", 2) as gateway, ExitStack() as stack:
        bridge = gateway.bridge(manifest(0), upstream.url)
        # Each call gets a new connection, which either worker may accept.
        fresh = stack.enter_context(
            httpx.Client(headers={"Connection": "close"}, trust_env=False, verify=False)
        )
        caller = replace(bridge, gateway=replace(gateway, http=fresh))

        def both_workers_have_called():
            assert not caller.call().is_error
            return len(upstream.connections) == 2

        eventually(both_workers_have_called)
        for number in range(1, 11):
            gateway.put_manifest(bridge.slug, manifest(number))
            key = gateway.admin.post(f"/bridges/{bridge.slug}/keys", json={"name": "brief"}).json()
            holder = replace(caller, key=key["key"])
            for calling in (caller, caller, holder, holder):
                calling.call()
                assert upstream.last.target == f"/{number}"
            gateway.admin.delete(f"/bridges/{bridge.slug}/keys/{key['id']}")
            assert {holder.post("tools/list").status_code for _ in range(4)} == {401}
        assert_no_traceback(gateway.log)
    assert gateway.process.returncode == 0
    assert not is_listening(gateway.url)
    with running_gateway(tmp_path) as restarted:
        assert len(restarted.admin.get("/calls?limit=10000").json()["calls"]) == len(upstream.requests)
        assert not replace(bridge, gateway=restarted).call().is_error


def test_workers_do_not_outlive_a_killed_supervisor(tmp_path):
    with running_gateway(tmp_path, "--workers", 2) as gateway:
        assert gateway.http.get("/readyz").status_code == 200
        gateway.process.kill()
        assert eventually(lambda: not is_listening(gateway.url))
