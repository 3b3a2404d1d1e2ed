"""What the service writes is private by its own permissions, whatever the data folder's are."""

import html
import os
from contextlib import suppress
from pathlib import Path

import pytest

from fewpair.app.store.privacy import keep_private


@pytest.fixture
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def open_to_others(folder):
    """A finished job's scratch files may vanish meanwhile."""
    found = []
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in folders + files):
            with suppress(FileNotFoundError):
                found += [path.name] * bool(path.stat().st_mode & 0o077)
    return found


@pytest.mark.slow
def test_a_job_leaves_private_files_and_one_verdict(server):
    assert server.ended(server.submit("private", server.upload()))["state"] == "succeeded"
    report = server.get("/v1/models/private/versions/1")["report"]
    page = html.unescape(server.http.get("/v1/models/private/versions/1/report").text)
    assert list(server.folder.rglob("model.fewpair"))
    assert open_to_others(server.folder) == []
    assert next(iter(report)) == "verdict" and report["verdict"].startswith("x tells about y")
    assert f'</h1>\n<p class="verdict">{report["verdict"]}</p>' in page


def test_a_restored_folder_is_closed_again_but_for_what_is_not_the_services(tmp_path, open_umask):
    (tmp_path / "files").mkdir()
    (tmp_path / "fewpair.sqlite").touch()
    (tmp_path / "notes.txt").touch()
    keep_private(tmp_path)
    assert open_to_others(tmp_path) == ["notes.txt"]
