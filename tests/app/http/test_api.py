"""The OpenAPI document and its page."""

import json
import re
from pathlib import Path

DOCUMENT = Path(__file__).parents[3] / "docs" / "openapi.json"


def test_the_committed_document_is_current(server):
    assert server.get("/openapi.json") == json.loads(DOCUMENT.read_text()), "run `make openapi`"


def test_every_operation_has_a_short_id_and_typed_errors(server):
    for path, operations in server.get("/openapi.json")["paths"].items():
        assert not path.startswith("/v2")
        for operation in operations.values():
            assert re.fullmatch(r"[a-z]+(_[a-z]+)?", operation["operationId"])
            for status, reply in operation["responses"].items():
                if int(status) >= 400:
                    schema = reply["content"]["application/json"]["schema"]
                    assert schema["$ref"].endswith("/Error")


def test_swagger_needs_no_other_host(server):
    page = server.http.get("/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) == 3 and "://" not in page
    assert all(server.http.get(asset).is_success for asset in assets)
