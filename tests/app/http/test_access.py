"""Who may call the service."""

import subprocess

import httpx
import pytest

from fewpair.app.http.access import Access
from fewpair.app.settings import Settings
from tests.app.live import FEWPAIR, Server, clean_environment

SAMPLE, BODY = "/v1/models/plain/sample", {"x": [[0, 0]]}
INFERENCE_KEY = "inference-0123456789"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1234"}, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_with_no_key_a_foreign_page_is_refused(server, headers, status):
    assert server.http.post(SAMPLE, json=BODY, headers=headers).status_code == status
    assert server.http.get("/v1/jobs", headers=headers).status_code == status


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.7", "some-name"])
def test_any_other_address_needs_a_key(host):
    assert Settings(host=host).needs_key
    with pytest.raises(ValueError, match="needs an API key"):
        Access(Settings(host=host))


def test_keys(tmp_path, plain):
    origin = "http://localhost:5173"
    environment = {
        "FEWPAIR_INFERENCE_KEY": INFERENCE_KEY,
        "FEWPAIR_ALLOWED_ORIGINS": f'["{origin}"]',
    }
    with Server(tmp_path / "data", "--no-train", environment=environment) as server:
        command = [FEWPAIR, "key", "--data-dir", server.folder]
        key = subprocess.check_output(command, text=True, env=clean_environment()).strip()
        assert "fewpair key" in server.log and key not in server.log
        assert (server.folder / "fewpair.sqlite").stat().st_mode & 0o077 == 0
        server.http.headers["Authorization"] = f"Bearer {key}"
        server.publish("plain", plain)

        def statuses(method, path):
            return [
                httpx.request(
                    method, server.url + path, json=BODY, headers={"Authorization": given}
                ).status_code
                for given in ("Bearer", "Bearer wrong", f"Bearer {INFERENCE_KEY}", f"bearer {key}")
            ]

        for method, path in [("POST", SAMPLE), ("GET", "/v2/models/plain")]:
            assert statuses(method, path) == [401, 401, 200, 200]
        for path in ["/v1/datasets", "/v1/models/plain/versions/1/file", "/metrics"]:
            assert statuses("GET", path) == [401, 401, 403, 200]
        # The body is that of another route, so 422 means that the key was good.
        assert statuses("POST", "/v1/models/plain/cdf") == [401, 401, 422, 422]
        for route in ["table", "evaluate"]:
            assert statuses("POST", f"/v1/models/plain/{route}") == [401, 401, 403, 422]
        for path in ["/", "/docs", "/openapi.json", "/health/ready", "/page/main.js"]:
            assert statuses("GET", path) == [200] * 4
        for path in ["/docs/%2e%2e/v1/jobs", "/page/%2e%2e/access.py", "/v2/%2e%2e/v1/jobs"]:
            assert 200 not in statuses("GET", path)
        assert statuses("DELETE", "/v1/models/plain") == [401, 401, 403, 204]

        preflight = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        allowed = httpx.options(server.url + SAMPLE, headers=preflight).headers
        assert allowed["Access-Control-Allow-Origin"] == origin
