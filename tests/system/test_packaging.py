"""The project as it is installed and composed."""

import re
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from tests.app.live import Server, line_csv

pytestmark = pytest.mark.system
ROOT = Path(__file__).parents[2]


def copy_without_links(folder):
    """The checkout as git makes it on Windows, where a link is a small text file."""
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        source = ROOT / name
        content = bytes(source.readlink()) if source.is_symlink() else source.read_bytes()
        (folder / name).write_bytes(content)
    return folder


def what_to_install(source, folder):
    if source == "git":
        return [f"git+{ROOT.as_uri()}"]
    if source == "editable":
        return ["--editable", ROOT]
    checkout = copy_without_links(folder / "checkout") if source == "wheel" else ROOT
    build = [sys.executable, "-m", "build", f"--{source}", "--outdir", folder / "dist", checkout]
    subprocess.run(build, check=True, cwd=folder)
    [built] = (folder / "dist").iterdir()
    if source == "wheel":
        with zipfile.ZipFile(built) as wheel:
            assert {re.split("[-/]", name)[0] for name in wheel.namelist()} == {"fewpair"}
    return [built]


@pytest.mark.parametrize("source", ["wheel", "sdist", "git", "editable"])
def test_installed_it_trains_and_serves_beside_a_users_own_modules(tmp_path, monkeypatch, source):
    # It could name the checkout, which would then stand in for what was installed.
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    pip, fewpair = [venv / "bin/pip", "--quiet"], venv / "bin/fewpair"
    subprocess.run([*pip, "install", "--no-deps", *what_to_install(source, tmp_path)], check=True)
    # The dependencies are borrowed. A path in a .pth file does not bring the checkout with it.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])

    for name in ("model", "app", "training"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a module of the user was run')")
    (tmp_path / "t.csv").write_bytes(line_csv())
    train = "train t.csv --x x_a --y y_b --out m.fewpair --preset quick --steps 30"
    subprocess.run([fewpair, *train.split()], cwd=tmp_path, check=True)
    code = "import fewpair; fewpair.fit('t.csv', x='x_a', y='y_b', preset='quick', steps=1)"
    code += "; print(fewpair.__file__)"
    used = subprocess.check_output([venv / "bin/python", "-c", code], cwd=tmp_path, text=True)
    assert Path(used.strip()).parents[1] == (ROOT if source == "editable" else packages)
    with Server(tmp_path / "data", command=fewpair) as server:
        server.post("/v1/models/m/versions", content=(tmp_path / "m.fewpair").read_bytes())
        assert server.ended(server.submit("m", server.upload()))["version"] == 2
        assert server.post("/v1/models/m/sample", json={"x": [[1]]})["version"] == 2
        assert server.http.get("/").is_success and server.http.get("/page/main.js").is_success
        assert "torch" not in str(psutil.Process(server.process.pid).memory_maps()).replace(
            str(tmp_path), ""
        )


def test_mypy_sees_across_the_linked_folders(tmp_path):
    for name in ("fewpair", "app", "model", "training"):
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    # mypy checks its cache against each file's content, and needs most of a minute without one.
    if (ROOT / ".mypy_cache").is_dir():
        shutil.copytree(ROOT / ".mypy_cache", tmp_path / ".mypy_cache")
    (tmp_path / "app/planted.py").write_text("from fewpair.model.model import load\n\nload(3)\n")
    found = subprocess.run([sys.executable, "-m", "mypy"], cwd=tmp_path, capture_output=True)
    assert b'app/planted.py:3: error: Argument 1 to "load"' in found.stdout
