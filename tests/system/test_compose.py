"""The Compose file, as far as it can be tried without an engine."""

import json
import os
import re
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from fewpair.app.settings import Settings
from fewpair.app.store.files import Files
from tests.app.live import wait_for
from tests.system.backends import free_ports, program
from tests.system.deployment import open_folder

pytestmark = pytest.mark.system


def services(*arguments):
    command = [program("docker-compose"), *arguments, "--format", "json"]
    environment = os.environ | {"CLUSTER_SECRET": "only-for-tests"}
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment)
    return json.loads(printed)["services"]


@pytest.mark.parametrize(
    ("named", "others"),
    [
        ([], {"fewpair"}),
        (["fewpair-gpu"], set()),
        (["api", "api-2", "worker"], {"postgres", "s3", "seaweedfs"}),
    ],
)
def test_each_command_starts_its_own_services_on_ports_of_their_own(named, others):
    started = services("config", *named)
    assert set(started) == {*named, *others}
    ports = []
    for service in started.values():
        assert all(re.fullmatch(r"[a-z0-9][\w.-]+", each) for each in service.get("profiles", []))
        for port in service.get("ports", []) * service.get("deploy", {}).get("replicas", 1):
            ports.append(int(port["published"]))
    assert len(set(ports)) == len(ports)


def test_the_only_way_to_the_storage_checks_the_keys(monkeypatch):
    found, (port, *ports) = services("config", "s3"), free_ports(9)
    parts = [f"{a}.port{b}" for a in ("s3", "master", "volume", "filer") for b in ("", ".grpc")]
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder())

        def start(name, arguments):
            command = [program(name), *(each.replace("/data", str(folder)) for each in arguments)]
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        for name, value in found["seaweedfs"]["environment"].items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AWS_ENDPOINT", url := f"http://127.0.0.1:{port}")
        flags = [f"-{part}={own}" for part, own in zip(parts, ports, strict=True)]
        weed = start("weed", [*found["seaweedfs"]["command"], *flags])
        listen, connect = found["s3"]["command"]
        start("socat", [listen.replace("8333", f"{port},bind=127.0.0.1"), connect])

        def status():
            with suppress(httpx.TransportError):
                return httpx.get(url, trust_env=False).status_code

        assert wait_for(status) == 403
        shell = [program("weed"), "shell", f"-master=127.0.0.1:{ports[2]}.{ports[3]}"]
        subprocess.run(shell, input=b"s3.bucket.create -name fewpair\n", check=True)
        files = Files(Settings(storage_url="s3://fewpair/files"), None)
        files.put("large", content := os.urandom(6 * 2**20))
        assert files.get("large") == content
        listening = [each.laddr for each in weed.net_connections() if each.status == "LISTEN"]
        assert {each.ip for each in listening} == {"127.0.0.1"}
