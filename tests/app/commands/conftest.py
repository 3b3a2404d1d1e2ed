import sys

import pytest

from fewpair.app.cli import main


@pytest.fixture
def fewpair(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and gives what it printed or why it stopped."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["fewpair", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        assert bool(stopped.value.code) == fails, stopped.value.code
        return stopped.value.code or capsys.readouterr().out

    return run
