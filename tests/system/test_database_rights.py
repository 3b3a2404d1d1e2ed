import subprocess

import psycopg
import pytest

from tests.app.live import FEWPAIR, Server, clean_environment
from tests.system.backends import Postgres
from tests.system.deployment import open_folder

pytestmark = pytest.mark.system


def test_a_role_without_create_is_refused_with_the_grant_that_helps(tmp_path):
    with open_folder() as disk:
        postgres = Postgres(disk / "postgres")
        try:
            with psycopg.connect(postgres.url, autocommit=True) as admin:
                admin.execute("CREATE ROLE plain LOGIN; GRANT CREATE ON SCHEMA public TO plain")
                flags = ["--database-url", postgres.url.replace("postgres@", "plain@")]
                flags += ["--storage-url", (tmp_path / "files").as_uri()]
                for command in (["serve", "--port", "0"], ["worker"]):
                    done = subprocess.run(
                        [FEWPAIR, *command, "--data-dir", tmp_path / "data", *flags],
                        capture_output=True,
                        text=True,
                        env=clean_environment(),
                        timeout=120,
                    )
                    [line] = done.stderr.splitlines()
                    assert done.returncode == 1
                admin.execute(line[line.index("GRANT") :])
            with Server(tmp_path / "data", *flags) as server:
                assert server.ended(server.submit("m", server.upload()))["state"] == "succeeded"
        finally:
            postgres.stop()
