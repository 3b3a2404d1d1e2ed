"""A real PostgreSQL and a real S3 (SeaweedFS) on loopback, from the programs on PATH."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress

import httpx

from tests.app.live import wait_for


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: see docs/development.md"
    return path


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Postgres:
    def __init__(self, folder):
        self._folder, [self._port] = folder, free_ports(1)
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        folder.mkdir()
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8")
        self.start()

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k ''"
        self._run("pg_ctl", "start", "--options", options, "--log", self._folder / "log")

    def stop(self):
        """As in a crash, with no checkpoint."""
        with suppress(subprocess.CalledProcessError):
            self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, name, *arguments):
        command = [program(name), "--pgdata", self._folder, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)


class S3:
    def __init__(self, folder):
        self._folder = folder
        folder.mkdir()
        ports = iter(free_ports(8))
        self._ports = {
            f"{part}.port{kind}": next(ports)
            for part in ("s3", "master", "volume", "filer")
            for kind in ("", ".grpc")
        }
        self.environment = {
            "AWS_ACCESS_KEY_ID": "tests",
            "AWS_SECRET_ACCESS_KEY": "only-for-tests",
            "AWS_ENDPOINT": f"http://127.0.0.1:{self._ports['s3.port']}",
        }
        self.start()
        master = f"-master=127.0.0.1:{self._ports['master.port']}.{self._ports['master.port.grpc']}"
        commands = b"s3.bucket.create -name fewpair\ns3.bucket.list\n"
        wait_for(
            lambda: (
                b"fewpair\t"
                in subprocess.check_output([program("weed"), "shell", master], input=commands)
            )
        )

    def start(self):
        flags = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3"]
        flags += ["-s3.port.iceberg=0", "-master.volumeSizeLimitMB=64", "-volume.max=30"]
        flags += [f"-{name}={port}" for name, port in self._ports.items()]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [program("weed"), "server", f"-dir={self._folder}", *flags],
                env=os.environ | self.environment,
                stderr=log,
                stdout=log,
            )
        wait_for(self._answers)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()[-2000:]
        with suppress(httpx.TransportError):
            return httpx.get(self.environment["AWS_ENDPOINT"], trust_env=False).status_code == 403

    def stop(self):
        self._process.kill()
        self._process.wait()
