"""The project as it is installed and composed."""

import site
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.app.live import Server, line_csv
from tests.system.backends import program

pytestmark = pytest.mark.system
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_trains_and_serves(tmp_path, source):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip, fewpair = [venv / "bin/pip", "--quiet"], venv / "bin/fewpair"
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        [target] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", target], check=True)
    # The dependencies are borrowed. A path in a .pth file does not bring the checkout with it.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])

    (tmp_path / "model.py").write_text("raise SystemExit('a module of the user was imported')")
    (tmp_path / "t.csv").write_bytes(line_csv())
    train = "train t.csv --x x_a --y y_b --out m.fewpair --preset quick --steps 30"
    subprocess.run([fewpair, *train.split()], cwd=tmp_path, check=True)
    with Server(tmp_path / "data", command=fewpair) as server:
        server.post("/v1/models/m/versions", content=(tmp_path / "m.fewpair").read_bytes())
        assert server.ended(server.submit("m", server.upload()))["version"] == 2
        assert server.post("/v1/models/m/sample", json={"x": [[1]]})["version"] == 2
        assert server.http.get("/").is_success and server.http.get("/page/main.js").is_success
        assert "torch" not in str(psutil.Process(server.process.pid).memory_maps()).replace(
            str(tmp_path), ""
        )


@pytest.mark.parametrize(
    ("profile", "services"),
    [
        ([], {"fewpair"}),
        (["--profile", "gpu"], {"fewpair-gpu"}),
        (["--profile", "cluster"], {"api", "worker", "postgres", "s3"}),
    ],
)
def test_compose_profiles(profile, services):
    command = [program("docker-compose"), *profile, "config", "--services"]
    assert set(subprocess.check_output(command, cwd=ROOT, text=True).split()) == services
