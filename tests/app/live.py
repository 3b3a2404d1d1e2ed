"""Real `fewpair` processes on loopback."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

FEWPAIR = str(Path(sys.executable).with_name("fewpair"))
QUICK = {"preset": "quick", "steps": 30}
# Long enough to be caught running on any machine.
ENDLESS = {"preset": "published", "steps": 200_000}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def line_csv(pairs=60, unpaired=60, seed=0):
    """y = 2x + noise of 0.1, with pairs first."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=pairs + 2 * unpaired)
    y = 2 * x + 0.1 * rng.normal(size=len(x))
    rows = [
        f"{a if row < pairs + unpaired else ''},{'' if pairs <= row < pairs + unpaired else b}"
        for row, (a, b) in enumerate(zip(x, y, strict=True))
    ]
    return "\n".join(["x_a,y_b", *rows]).encode()


def clean_environment():
    return {k: v for k, v in os.environ.items() if not k.startswith(("FEWPAIR_", "AWS_"))}


class Process:
    def __init__(self, folder, *arguments, environment=None, command=FEWPAIR, log=None):
        self.folder, self._log = Path(folder), Path(log or f"{folder}.log")
        self._command = [command, *arguments, "--data-dir", str(folder)]
        self.environment = clean_environment() | (environment or {})
        self.start()

    def start(self):
        with self._log.open("ab") as log:
            self._start = log.tell()
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self.environment, cwd=self._log.parent
            )

    @property
    def log(self):
        return self._log.read_bytes()[self._start :].decode()

    def descendants(self, module=""):
        found = []
        with suppress(psutil.Error):
            for process in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    if module in " ".join(process.cmdline()):
                        found.append(process)
        return found

    def trainers(self):
        """Without their tasks, which are forks and so have the same command line."""
        found = []
        for process in self.descendants("fewpair.app.jobs.trainer"):
            with suppress(ProcessLookupError):
                if os.getpgid(process.pid) == process.pid:
                    found.append(process)
        return found

    def tasks(self):
        every = self.descendants("fewpair.app.jobs.trainer")
        return list(set(every) - set(self.trainers()))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Server(Process):
    def __init__(self, folder, *arguments, **options):
        self.http = None
        super().__init__(folder, "serve", "--port", "0", *arguments, **options)

    def start(self):
        super().start()

        def announced():
            assert self.process.poll() is None, self.log
            return re.search(r"fewpair is at (\S+)", self.log)

        self.url = wait_for(announced, 300)[1]
        if self.http:
            self.http.close()
        key = self.environment.get("FEWPAIR_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        wait_for(lambda: self.http.get("/health/ready").is_success)

    def stop(self):
        self.http.close()
        return super().stop()

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def post(self, path, **request):
        reply = self.http.post(path, **request)
        assert reply.is_success, reply.text
        return reply.json()

    def publish(self, name, model, **parameters):
        path = f"/v1/models/{name}/versions"
        return self.post(path, content=model.archive.pack(), params=parameters)["version"]

    def upload(self, content=None, name="line.csv"):
        return self.post("/v1/datasets", files={"file": (name, content or line_csv())})["id"]

    def submit(self, model, dataset, options=QUICK, **more):
        request = {"model": model, "datasets": [dataset], "x": ["x_*"], "y": ["y_*"]}
        return self.post("/v1/jobs", json=request | {"options": options} | more)["id"]

    def job(self, job_id):
        return self.get(f"/v1/jobs/{job_id}")

    def job_when(self, job_id, condition, seconds=240):
        return wait_for(lambda: condition(job := self.job(job_id)) and job, seconds)

    def ended(self, job_id):
        return self.job_when(job_id, lambda job: job["finished_at"])


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
