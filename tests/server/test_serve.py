"""`fewlabel serve`: in this process for what it answers, and as a command for how it runs."""

import asyncio
import base64
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from samples import hide, orders, stored_cases, stripes, tagged_tickets, tickets

import fewlabel
from fewlabel.data import Inputs
from fewlabel.model.threshold import Threshold
from fewlabel.server import access
from fewlabel.server.prediction import server
from fewlabel.server.prediction.batching import ROWS_A_TURN, Batcher
from fewlabel.server.prediction.rows import MAX_BYTES, MAX_ROWS
from fewlabel.workflow.predict import model_in, predict_file

STORED = Path(__file__).parents[1] / "stored" / "format-1"
JSON = {"Content-Type": "application/json"}
TOKEN = "a-token-of-some-length"


def client_of(model, token=None):
    return TestClient(server.application(model, token), "http://localhost:8000")


def post(client, rows, **headers):
    return client.post("/predict", content=json.dumps({"rows": rows}), headers=JSON | headers)


def answers(client, rows):
    response = post(client, rows)
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()


def encoded(file):
    return base64.b64encode(file).decode()


def as_predict_gives(model, rows, folder):
    """The columns that `predict --scores` adds to these rows, in the shape of the API."""
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    predict_file(model, folder / "rows.jsonl", folder / "out.jsonl", scores=True)
    expected = []
    for line in (folder / "out.jsonl").read_text().splitlines():
        added = {name: value for name, value in json.loads(line).items() if name not in rows[0]}
        scores = {name[6:]: added.pop(name) for name in list(added) if name.startswith("score_")}
        expected.append(added | {"scores": None if added["prediction"] is None else scores})
    return expected


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    frame, truth = orders(80)
    model = fewlabel.FewLabelClassifier("linear").fit(frame, hide(truth, 5))
    return client_of(model.model_)


ORDER = {"amount": 61.5, "channel": "web", "city": "Town 3", "placed": "2024-03-01"}


@pytest.mark.parametrize("kind", ["texts", "several labels", "table"])
def test_answers_are_those_of_predict_in_any_batch(kind, tmp_path, tiny_text):
    if kind == "table":
        frame, truth = orders(80)
        data, options = (
            frame.assign(label=hide(truth, 5)),
            {"method": "linear", "unlabeled_value": "-1"},
        )
        changes = [{}, {"amount": "1,234.50"}, {"amount": None, "placed": "31 Jan 2024"}]
        rows = [ORDER | change for change in [*changes, {"channel": " WEB", "city": 7}]]
    else:
        options = {"encoder": tiny_text(), "effort": "fast"}
        data = (tickets if kind == "texts" else tagged_tickets)(60)[0]
        texts = [*data["text"][:5], "", "half an emoji \ud83d", "refund " * 300]
        rows = [{"Text": text, "id": 1} for text in texts]
    fewlabel.fit(data, **options).save(tmp_path / "run")
    expected = as_predict_gives(tmp_path / "run", rows, tmp_path)
    with client_of(model_in(tmp_path / "run")) as client, ThreadPoolExecutor(8) as threads:
        assert answers(client, rows) == expected
        assert list(threads.map(lambda row: answers(client, [row])[0], rows)) == expected
    assert isinstance(expected[0]["prediction"], list) == (kind == "several labels")


def test_the_description_says_how_to_write_a_number():
    frame = pd.DataFrame({"rate": [f"{row * row % 17}.5%" for row in range(20)]})
    frame["wait"] = [f"1:{row * row % 23:02}:30" for row in range(20)]
    frame["paid"] = [row % 2 == 0 for row in range(20)]
    client = client_of(fewlabel.FewLabelClassifier("linear").fit(frame, frame.index < 9).model_)
    body = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    row = body["content"]["application/json"]["schema"]["properties"]["rows"]["items"]
    rate, wait, paid = row["properties"].values()
    assert '"62.3%"' in rate["description"]
    assert "seconds" in wait["description"]
    assert "boolean" in paid["type"]
    spelled, plain = frame.iloc[0].to_dict(), {"rate": "0.5%", "wait": 3630, "paid": 1}
    assert answers(client, [spelled]) == answers(client, [plain])


@pytest.mark.parametrize("name", ["array", "pairs", "image", "vision", "convnet", "writer"])
def test_models_of_format_1_are_served(name):
    given, model = stored_cases()[name][0], fewlabel.load(STORED / name)
    if name == "array":
        rows = [{"vector": row.tolist()} for row in given]
    elif name == "pairs":
        names = [column.name for column in model.model_.schema.columns]
        rows = [dict(zip(names, pair, strict=True)) for pair in given]
    else:
        rows = [
            {"text": row} if name == "writer" else {"image": encoded(png(row))} for row in given
        ]
    found = answers(client_of(model_in(STORED / name)), rows)
    assert [each["prediction"] for each in found] == list(model.predict(given))


def test_a_threshold_adds_accepted_to_the_answers_and_to_the_description():
    model = replace(model_in(STORED / "array"), threshold=Threshold(0.9, 0.7))
    client, rows = client_of(model), stored_cases()["array"][0]
    found = answers(client, [{"vector": row.tolist()} for row in np.r_[rows, rows / 100]])
    assert [each["accepted"] for each in found] == [each["confidence"] >= 0.7 for each in found]
    assert len({each["accepted"] for each in found}) == 2
    assert '"accepted"' in client.get("/openapi.json").text


def test_the_description_has_the_models_columns_and_no_page_loads_scripts(table):
    body = table.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
    row = body["content"]["application/json"]["schema"]["properties"]["rows"]["items"]
    assert row["required"] == list(ORDER)
    assert [table.get(path).status_code for path in ("/docs", "/redoc", "/health")] == [
        404,
        404,
        200,
    ]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "not valid JSON"),
        (b'"\xff"', 400, "not valid JSON"),
        (b"[" * 100_000, 400, "not valid JSON"),
        (b"[1]", 422, "one or more rows"),
        ([], 422, "one or more rows"),
        ([ORDER, "web"], 422, "row 1 is not a JSON object"),
        ([ORDER, {"amount": 1}], 422, "row 1 has no column 'channel', 'city', 'placed'"),
        ([ORDER | {"amount": "lots \ud83d"}], 422, "row 0, column 'amount': 'lots"),
        ([ORDER | {"amount": float("inf")}], 422, "not a finite number"),
        ([ORDER | {"amount": 10**400}], 422, "not a finite number"),
        ([ORDER | {"city": {"path": "a"}}], 422, "Give one value"),
        ([ORDER | {"placed": "01/02/2024"}], 422, "ambiguous"),
        ([ORDER] * (MAX_ROWS + 1), 413, "at most 1,000"),
        (b" " * (MAX_BYTES + 1), 413, "16,000,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(table, body, status, words):
    content = body if isinstance(body, bytes) else json.dumps({"rows": body})
    response = table.post("/predict", content=content, headers=JSON)
    assert response.status_code == status
    assert words in response.json()["detail"]


def test_a_body_of_unstated_length_is_limited_and_so_are_all_together(table, monkeypatch):
    endless = (b" " * 1_000_000 for _ in range(17))
    assert table.post("/predict", content=endless, headers=JSON).status_code == 413
    monkeypatch.setattr(server, "_MOST_BYTES_IN_PROGRESS", 150)
    assert [post(table, [ORDER] * rows).status_code for rows in (2, 1, 1)] == [429, 200, 200]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_bad_vectors_are_refused():
    client = client_of(model_in(STORED / "array"))
    for vector in (None, [1] * 4, ["1"] * 5, [[1]] * 5, [10**400] * 5, [float("inf")] * 5):
        assert post(client, [{"vector": [0] * 5}, {"vector": vector}]).status_code == 422
    assert post(client, [{"vector": [1e308, None, 0, 0, 0]}]).status_code == 200


def test_a_picture_comes_in_the_request_and_never_by_path_or_url(tmp_path):
    client, file = client_of(model_in(STORED / "image")), png(stripes(1)[0][0])
    (tmp_path / "a.png").write_bytes(file)
    for cell in (str(tmp_path / "a.png"), (tmp_path / "a.png").as_uri(), None, "abcd"):
        response = post(client, [{"image": cell}])
        assert response.status_code == 422
        assert "Paths and URLs are never opened" in response.text
    assert post(client, [{"image": {"path": str(tmp_path / "a.png")}}]).status_code == 422
    forms = [encoded(file), f"data:image/png;base64,{base64.encodebytes(file).decode()}"]
    plain, as_url = answers(client, [{"image": form} for form in forms])
    assert plain == as_url
    cut = post(client, [{"image": encoded(file)}, {"image": encoded(file[:200])}])
    assert "row 1 has a picture that is damaged" in cut.json()["detail"]
    header = b"IHDR" + (8000).to_bytes(4) * 2 + file[24:29]
    huge = file[:12] + header + zlib.crc32(header).to_bytes(4) + file[33:]
    assert post(client, [{"image": encoded(huge)}] * 2).status_code == 413


def test_pictures_beside_other_columns_keep_their_names():
    pictures, truth = stripes(20)
    frame = pd.DataFrame({"photo": list(map(png, pictures)), "weight": truth + np.arange(20) / 30})
    model = fewlabel.FewLabelClassifier("linear", encoder="pixels").fit(frame, truth)
    rows = frame.assign(photo=frame["photo"].map(encoded)).to_dict("records")
    found = [list(each["scores"].values()) for each in answers(client_of(model.model_), rows)]
    np.testing.assert_allclose(found, model.predict_proba(frame), atol=1e-4)


def test_without_a_token_no_web_page_is_answered(table):
    assert post(table, [ORDER], Host="127.0.0.1:9000").status_code == 200
    for headers in ({"Host": "site.test:8000"}, {"Origin": "http://site.test"}, {"Origin": "null"}):
        assert post(table, [ORDER], **headers).status_code == 403
    assert table.get("/openapi.json", headers={"Host": "127.0.0.1.site.test"}).status_code == 403
    assert post(table, [ORDER], **{"Content-Type": "text/plain"}).status_code == 415


def test_a_token_guards_all_but_health():
    client, rows = client_of(model_in(STORED / "text"), TOKEN), [{"text": "ab x"}]
    assert post(client, rows, Authorization=f"Bearer {TOKEN}", Host="a.test").status_code == 200
    for given in ("", "Bearer", f"Bearer {TOKEN}x", TOKEN):
        assert post(client, rows, Authorization=given).status_code == 401
    assert [client.get(path).status_code for path in ("/openapi.json", "/health")] == [401, 200]


def test_beyond_loopback_there_is_always_a_token(monkeypatch):
    statuses, said = [], []

    def run(self, sockets):
        client = TestClient(self.config.app, "http://localhost")
        for headers in ({}, {"Authorization": said[1].split("Authorization: ")[1]}):
            statuses.append(post(client, [{"text": "ab"}], **headers).status_code)

    monkeypatch.delenv(server.TOKEN_VARIABLE, raising=False)
    monkeypatch.setattr(server.uvicorn.Server, "run", run)
    unbound = socket.socket()  # Its address is 0.0.0.0, but it never listens.
    monkeypatch.setattr(access, "listen", lambda host, port: unbound)
    server.serve(STORED / "text", "0.0.0.0", 0, said.append)
    assert statuses == [401, 200]
    monkeypatch.setenv(server.TOKEN_VARIABLE, "short")
    with pytest.raises(fewlabel.FewLabelError, match="at least 16"):
        server.serve(STORED / "text", "0.0.0.0", 0, said.append)


def test_waiting_requests_share_a_batch_and_a_failure_stays_with_its_own():
    batches, all_are_sent = [], threading.Event()

    def label(inputs):
        all_are_sent.wait(10)
        batches.append(texts := inputs.texts["text"])
        if "bad" in texts:
            raise ValueError
        return [text.upper() for text in texts]

    async def send(requests):
        batcher = Batcher(label)
        jobs = [batcher.answers(Inputs.of_texts(texts)) for texts in requests]
        asyncio.get_running_loop().call_later(0.01, all_are_sent.set)
        return await asyncio.gather(*jobs, return_exceptions=True)

    first, bad, last = asyncio.run(send([["a", "b"], ["bad"], ["c"]]))
    assert (first, type(bad), last) == (["A", "B"], ValueError, ["C"])
    assert batches[0] == ["a", "b", "bad", "c"]
    batches.clear()
    large, _ = asyncio.run(send([["x"] * 4 * ROWS_A_TURN, ["small"]]))
    assert large == ["X"] * 4 * ROWS_A_TURN
    assert "small" not in batches[-1]


def test_a_fault_is_logged_without_the_row(table, monkeypatch, caplog):
    def fail(model, inputs):
        raise KeyError(inputs.table["city"][0])

    monkeypatch.setattr("fewlabel.model.model.Model.predict", fail)
    assert post(table, [ORDER]).status_code == 500
    assert "KeyError" in caplog.text
    assert "town 3" not in caplog.text


def test_the_command_writes_nothing_and_finishes_a_request_before_it_stops(tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    command = [sys.executable, "-m", "fewlabel", "serve", STORED / "tuned", "--port", "0"]
    places = dict.fromkeys(("FEWLABEL_CACHE", "TMPDIR"), str(tmp_path))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | places, **pipes) as process:
        try:
            port = int(re.search(r"http://127.0.0.1:(\d+)", process.stdout.readline())[1])
            before, body = files(), json.dumps({"rows": [{"text": "a secret"}]}).encode()
            begun, other = (HTTPConnection("127.0.0.1", port, timeout=60) for _ in range(2))
            begun.request("POST", "/predict", body[:5], JSON | {"Content-Length": len(body)})
            other.request("POST", "/predict?secret", None, JSON | {"Content-Length": 10**10})
            assert other.getresponse().status == 413
            process.send_signal(signal.SIGTERM)
            other.sock.settimeout(10)
            while other.sock.recv(1000):  # Idle connections are closed as the stop begins.
                pass
            begun.send(body[5:])
            assert len(json.load(begun.getresponse())["predictions"]) == 1
            assert process.wait(60) == 0
        finally:
            process.kill()
        assert process.stdout.read() == ""
    assert files() == before
