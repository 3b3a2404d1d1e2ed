"""A fault in the storage is the service's, and a refusal is no outage."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from fewpair.app.errors import StorageError
from fewpair.app.settings import Settings
from fewpair.app.store.files import Files


@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_a_broken_stored_model_is_not_blamed_on_the_client(server, plain, fault):
    earlier = set(server.folder.glob("files/models/*/model.fewpair"))
    server.publish(fault, plain)
    [path] = set(server.folder.glob("files/models/*/model.fewpair")) - earlier
    content = path.read_bytes()
    path.write_bytes(content[:500]) if fault == "damaged" else path.unlink()
    sample = {"url": f"/v1/models/{fault}/sample", "json": {"x": [[0, 0]]}}
    for reply in (
        server.http.post(**sample),
        server.http.get(f"/v2/models/{fault}/ready"),
        server.http.get(f"/v1/models/{fault}/versions/1/file"),
    ):
        assert (reply.status_code, reply.json()["code"]) == (500, "storage")
    path.write_bytes(content)
    path.chmod(0o600)
    assert server.http.post(**sample).is_success


class Denying(BaseHTTPRequestHandler):
    def deny(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(403)
        self.end_headers()
        self.wfile.write(b"<Error><Code>AccessDenied</Code></Error>")

    do_GET = do_PUT = do_POST = deny


def test_a_bucket_that_denies_permission_is_no_outage(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Denying) as bucket:
        threading.Thread(target=bucket.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{bucket.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tests")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "only-for-tests")
        files = Files(Settings(storage_url="s3://fewpair/files"), None)
        try:
            for action in (
                lambda: files.get("a"),
                lambda: files.keys("a"),
                lambda: files.put("a", b"small"),
                lambda: files.put("a", bytes(6 * 2**20)),
            ):
                with pytest.raises(StorageError, match="denies the service permission"):
                    action()
        finally:
            bucket.shutdown()
