"""Downloads from a stand-in for the hub, which runs on this machine."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import huggingface_hub
import numpy as np
import pytest

from fewlabel.core.errors import FewLabelError
from fewlabel.core.stored import flatten, rebuild
from fewlabel.encoders.pretrained import TextModel, hub, image_model, text_model

NAME, PLAIN, POOLED = "owner/model", "a" * 40, "b" * 40
REFS = {"main": POOLED, "v1": PLAIN, "refs/pr/1": PLAIN, PLAIN: PLAIN, POOLED: POOLED}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        request = f"{self.command} {path}"
        server.requests.append(request)
        if server.is_down:
            return self.answer(503)
        if trouble := next((part for part in server.troubles if part in request), None):
            return self.answer(server.troubles.pop(trouble), **{"Retry-After": "0"})
        if f"/{NAME}/" not in path:
            return self.answer(404, **{"X-Error-Code": "RepoNotFound"})
        action, revision, *name = path.partition(f"/{NAME}/")[2].split("/", 2)
        if not (commit := REFS.get(unquote(revision))):
            return self.answer(404, **{"X-Error-Code": "RevisionNotFound"})
        files, headers = server.commits[commit], {"X-Repo-Commit": commit}
        if action == "revision":
            info = {"id": NAME, "sha": commit, "siblings": [{"rfilename": f} for f in files]}
            return self.answer(200, json.dumps(info).encode())
        if name[0] not in files:
            return self.answer(404)  # as from a mirror, which does not say why
        content = files[name[0]]
        return self.answer(200, content, **headers, ETag=hashlib.sha256(content).hexdigest())

    do_HEAD = do_GET

    def answer(self, status, content=b"", **headers):
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tiny_text, tmp_path, monkeypatch):
    """Its model's main branch pools the first token, and the tag v1 says nothing of pooling."""
    plain = {path.name: path.read_bytes() for path in tiny_text().iterdir()}
    parts = {"": "Transformer", "1_Pooling": "Pooling"}
    pooling = {
        "modules.json": [
            {"path": path, "type": f"sentence_transformers.models.{kind}"}
            for path, kind in parts.items()
        ],
        "1_Pooling/config.json": {"pooling_mode_cls_token": True},
        "config_sentence_transformers.json": {"prompts": {"q": "q "}, "default_prompt_name": "q"},
    }
    pooled = plain | {name: json.dumps(value).encode() for name, value in pooling.items()}
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.commits = {PLAIN: plain, POOLED: pooled}
        server.requests, server.troubles, server.is_down = [], {}, False
        address, constants = f"http://127.0.0.1:{server.server_port}", huggingface_hub.constants
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", address)
        monkeypatch.setattr(hub, "_PAUSE_SECONDS", (0, 0))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    "request_",
    [
        "/revision/main",
        f"HEAD /{NAME}/resolve/{POOLED}/modules.json",
        f"GET /{NAME}/resolve/{POOLED}/model.safetensors",
    ],
    ids=["listing", "settings", "weights"],
)
def test_one_busy_answer_does_not_end_a_download(server, request_, status):
    server.troubles[request_] = status
    model = text_model(NAME)
    assert not server.troubles
    assert (model.revision, model.recipe.pooling) == (POOLED, "cls")


def test_a_large_download_is_announced_with_its_size_before_it_starts(server, monkeypatch):
    monkeypatch.setattr(hub, "_LARGE_BYTES", 1000)
    server.commits[POOLED]["model.safetensors"] = bytes(2_500_000)
    server.troubles[f"GET /{NAME}/resolve/{POOLED}/model.safetensors"] = 403
    with pytest.warns(UserWarning, match=rf"{NAME} \(3 MB\)"), pytest.raises(FewLabelError):
        text_model(NAME)


@pytest.mark.parametrize("revision", REFS)
def test_a_revision_is_fetched_once_and_stored_as_its_commit(server, revision, tmp_path):
    model = text_model(f"{NAME}@{revision}:16")
    assert (model.name, model.revision, model.size) == (NAME, REFS[revision], 16)
    server.requests.clear()
    assert text_model(f"{NAME}@{revision}:16") == model
    assert model.bundle(tmp_path / "saved") is model
    assert model.encode(["a"]).shape == (1, 32)
    assert server.requests == []


@pytest.mark.usefixtures("server")
def test_an_unknown_revision_is_named():
    with pytest.raises(FewLabelError, match="has no revision v9"):
        text_model(f"{NAME}@v9")


@pytest.mark.parametrize("also", [[], ["modules.json"]])
def test_pooling_is_never_guessed_from_a_partial_copy(server, also):
    for file in [*server.commits[PLAIN], *also]:  # what plain transformers downloads
        huggingface_hub.hf_hub_download(NAME, file)
    server.is_down = True
    with pytest.raises(FewLabelError, match=r"stayed busy.*no complete copy"):
        text_model(NAME)
    server.is_down = False
    assert text_model(NAME).recipe.pooling == "cls"


@pytest.mark.usefixtures("server")
def test_a_stored_model_keeps_its_prompt(texts, restart, tmp_path):
    model = text_model(NAME)
    expected = model.encode(texts)
    (model.checked_folder() / "config_sentence_transformers.json").unlink()
    shutil.rmtree(tmp_path / "cache")
    restart()
    np.testing.assert_array_equal(rebuild(*flatten(model)).encode(texts), expected)


def test_a_stored_plain_model_needs_no_network_when_the_cache_is_cleared(server, tmp_path):
    model = text_model(f"{NAME}@v1")
    shutil.rmtree(tmp_path / "cache")
    server.is_down = True
    assert model.encode(["a"]).shape == (1, 32)


def test_a_stored_hub_name_is_never_a_path(server, tiny_text, monkeypatch):
    folder = tiny_text()
    monkeypatch.chdir(folder.parent)
    for name, revision in [(folder.name, PLAIN), (str(folder), PLAIN), ("a/b", "../../../mine")]:
        with pytest.raises(FewLabelError, match="hub"):
            TextModel(name, revision, 16).located(folder.parent).encode(["a"])
    assert server.requests == [f"GET /api/models/{folder.name}/revision/{PLAIN}"]


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize(("load", "cure"), [(text_model, "tfidf"), (image_model, "pixels")])
@pytest.mark.parametrize("name", ["owner/other", "./no/such/folder", ""])
def test_a_model_that_cannot_be_fetched_names_the_offline_encoder(load, cure, name, capfd):
    with pytest.raises(FewLabelError, match=f"--encoder {cure}"):
        load(name)
    assert capfd.readouterr().err == ""
