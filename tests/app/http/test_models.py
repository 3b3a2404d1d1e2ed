"""Versions, and which of them is served."""

import threading

import httpx
import pytest

from tests.model.handmade import model_of, varied


def served(server, name, **more):
    return server.post(f"/v1/models/{name}/sample", json={"x": [[0, 0]], **more})["version"]


def test_the_default_follows_promotion_and_pins(server, plain):
    path = "/v1/models/story"
    assert [server.publish("story", plain), server.publish("story", plain)] == [1, 2]
    assert server.publish("story", plain, promote=False) == 3
    assert (served(server, "story"), served(server, "story", version=3)) == (2, 3)
    assert server.http.put(f"{path}/pin", json={"version": 1}).json()["pinned"]
    server.publish("story", plain)
    assert served(server, "story") == server.get(path)["default_version"] == 1
    assert server.http.delete(f"{path}/versions/1").status_code == 409
    assert server.http.put(f"{path}/pin", json={"version": 9}).status_code == 404
    server.http.delete(f"{path}/pin")
    assert served(server, "story") == 4
    assert server.http.delete(f"{path}/versions/4").status_code == 204
    assert served(server, "story") == 2
    assert [each["version"] for each in server.get(path)["versions"]] == [1, 2, 3]


def test_other_columns_go_live_only_when_asked(server, plain, with_category):
    path, content = "/v1/models/changed/versions", with_category.archive.pack()
    server.publish("changed", plain)
    held = server.post(path, content=content)
    assert not held["promoted"] and "x lacks 'x0'" in held["held_back"]
    assert served(server, "changed") == 1
    assert server.post(path, content=content, params={"promote": True})["held_back"] is None
    assert server.post(path, content=content)["promoted"]
    # The default is what callers rely on, even where a newer version was promoted.
    server.http.put("/v1/models/changed/pin", json={"version": 1})
    assert not server.post(path, content=content)["promoted"]
    listed = server.get("/v1/models/changed")["versions"]
    assert [each["promoted"] for each in listed] == [True, False, True, True, False]


def test_a_deleted_models_files_go_and_its_numbers_are_not_reused(server, plain):
    before = set(server.folder.glob("files/models/*"))
    server.publish("gone", plain)
    assert server.http.delete("/v1/models/gone").status_code == 204
    assert set(server.folder.glob("files/models/*")) == before
    assert server.http.post("/v1/models/gone/sample", json={"x": [[0, 0]]}).status_code == 404
    assert "gone" not in [model["name"] for model in server.get("/v1/models")["models"]]
    assert server.publish("gone", plain) == 2


def test_a_version_that_was_not_promoted_is_never_the_default(server, plain):
    server.publish("draft", plain, promote=False)
    assert server.http.post("/v1/models/draft/sample", json={"x": [[0, 0]]}).status_code == 409
    assert server.get("/v1/models/draft")["x_columns"] == ["x0", "x1"]


def test_a_download_is_the_upload(server, plain):
    assert server.http.get("/v1/models/plain/versions/1/file").content == plain.archive.pack()
    assert server.http.get("/v1/models/plain/versions/1/report").status_code == 404


@pytest.mark.parametrize(
    "damage", [lambda file: file[:-40], lambda file: b"--part\r\n" + file, lambda file: b""]
)
def test_a_bad_file_makes_no_version(server, plain, damage):
    reply = server.http.post("/v1/models/bad/versions", content=damage(plain.archive.pack()))
    assert (reply.status_code, reply.json()["code"]) == (422, "bad_model_file")
    assert server.http.get("/v1/models/bad").status_code == 404


@pytest.mark.parametrize("name", ["%2e%2e", "..%2Fup", "a%00b", "a%0A", "a b", "x" * 65])
def test_a_bad_name_is_refused(server, plain, name):
    reply = server.http.post(f"/v1/models/{name}/versions", content=plain.archive.pack())
    assert reply.status_code in (404, 422)


def test_no_request_is_dropped_while_versions_come_and_go(server):
    models = [model_of(varied(seed)) for seed in range(5)]
    server.publish("busy", models[0])
    replies, done = [], threading.Event()

    def ask():
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http:
            while not done.is_set():
                body = {"x": [[0, 0]], "seed": 0}
                replies.append(http.post("/v1/models/busy/sample", json=body).json())

    asking = threading.Thread(target=ask)
    asking.start()
    try:
        for model in models[1:]:
            version = server.publish("busy", model)
            server.http.delete(f"/v1/models/busy/versions/{version - 1}").raise_for_status()
    finally:
        done.set()
        asking.join()
    expected = [model.conditional([[0, 0]]).sample(1, 0).tolist() for model in models]
    assert all(reply["samples"] == expected[reply["version"] - 1] for reply in replies)
    assert len({reply["version"] for reply in replies}) > 2
