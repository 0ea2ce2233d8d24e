"""An LLM behind a URL, against a stand-in on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from samples import TOPICS, orders, stripes, tagged_tickets, tickets

import fewlabel
from fewlabel import FewLabelError
from fewlabel.fitting.teachers import chat_client
from fewlabel.fitting.teachers.chat_prompt import class_in_reply
from fewlabel.methods import Auto
from fewlabel.server.labeling import jobs

KEY = "sk-not-a-real-key"
QUICK = {"encoder": "tfidf", "method": Auto(candidates="linear,poisson")}
pytestmark = pytest.mark.filterwarnings("ignore:Sending")


class StandIn(BaseHTTPRequestHandler):
    """Answers with the server's `respond(request)`: a reply, or a status and a body."""

    def do_GET(self):
        self.server.paths.append(self.path)
        self.send(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.paths.append(self.path)
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        reply = self.server.respond(request)
        if isinstance(reply, str):
            reply = 200, {"choices": [{"message": {"content": reply}, "finish_reason": "stop"}]}
        self.send(*reply)

    def send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


def asked(request):
    return request["messages"][-1]["content"]


def topic(request):
    return next(
        name for name, words in TOPICS.items() if asked(request).split()[-1] in words.split()
    )


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.paths, server.requests, server.models, server.respond = [], [], ["tiny"], topic
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.handle_error = lambda *arguments: None  # A client may have hung up.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(server, teacher_of):
    """A function that asks about the first 20 tickets, and gives the scores and the notes."""

    def ask(model=""):
        frame, _ = tickets(60)
        teacher, notes = teacher_of(frame["text"], frame["label"], server.url + model)
        return teacher.scores(np.arange(20)), notes

    return ask


def test_a_run_announces_caps_and_keeps_its_answers_and_a_stored_run_sends_nothing(
    server, tmp_path
):
    frame, truth = tickets(100)
    classes = dict.fromkeys(TOPICS, "") | {"billing": "about money"}
    with pytest.warns(UserWarning, match=f"and 3 labeled examples to tiny at {server.url}"):
        run = fewlabel.fit(frame, teacher=server.url, teacher_rows=40, classes=classes, **QUICK)
    first = server.requests[0]
    assert (first["model"], first["key"]) == ("tiny", f"Bearer {KEY}")
    assert "billing: about money" in first["messages"][0]["content"]
    sent = {m["content"] for r in server.requests for m in r["messages"] if m["role"] == "user"}
    assert 30 <= len(sent) <= 40

    run.add_labels(run.suggest(15).assign(label=pd.Series(truth)))
    run.refit()
    assert len({asked(request) for request in server.requests}) == len(server.requests) < 50
    assert all(request["messages"][:-1] == first["messages"][:-1] for request in server.requests)

    run.save(tmp_path / "run")
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        assert KEY.encode() not in path.read_bytes()
        assert path.parent.name != "answers" or b"please" not in path.read_bytes()

    server.paths.clear()
    opened = fewlabel.open_run(tmp_path / "run")
    jobs.refit(tmp_path / "run", 5, quick=False)  # as the labeling page does
    report = fewlabel.open_run(tmp_path / "run").report
    assert any("only its earlier answers" in note for note in report["notes"])
    assert report["teachers"][-1]["answered"] == len(server.requests)
    with pytest.MonkeyPatch.context() as elsewhere:
        elsewhere.setenv("FEWLABEL_CACHE", str(tmp_path / "another machine"))
        with pytest.warns(UserWarning, match="Fitted without the teacher http"):
            opened.refit()
        with pytest.warns(UserWarning, match="Fitted without the teacher http"):
            fewlabel.load(tmp_path / "run").fit(frame[["text"]], frame["label"])
        assert server.paths == []
        opened.refit(teacher=server.url)
        assert server.paths


def test_examples_are_few_and_replaced_once_their_labels_are_gone(server, teacher_of):
    frame, _ = tickets(60, per_class=5)
    teacher, _ = teacher_of(frame["text"], frame["label"], server.url)
    teacher.scores(np.arange(5))
    shown = [m["content"] for m in server.requests[0]["messages"][1:-1:2]]
    assert sorted(shown) == sorted(frame["text"][teacher.examples])
    assert frame["label"][teacher.examples].value_counts().tolist() == [1, 1, 1]

    frame.loc[teacher.examples[0], "label"] = None  # as in a fold of cross-validation
    again, _ = teacher_of(frame["text"], frame["label"], server.url)
    again.scores(np.arange(5))
    assert teacher.examples[0] not in again.examples
    assert len(server.requests) == 10

    few, _ = tickets(60, per_class=3)
    assert len(teacher_of(few["text"], few["label"], server.url + "#other")[0].examples) == 0


def test_rate_limits_and_time_outs_are_retried(server, ask, monkeypatch):
    monkeypatch.setattr(chat_client, "TIMEOUT_SECONDS", 1)
    faults = [lambda: (429, {}), lambda: (503, {}), lambda: time.sleep(1.2) or "late"]
    server.respond = lambda request: faults.pop()() if faults else topic(request)
    assert np.isfinite(ask()[0]).all()


def test_a_lasting_failure_loses_no_answer(server, ask):
    answered = []

    def run_out(request):
        if len(answered) >= 7:
            return 429, {"error": {"message": f"no quota for {KEY}"}}
        answered.append(asked(request))
        return topic(request)

    server.respond = run_out
    with pytest.raises(FewLabelError, match=r"HTTP 429: 'no quota for \[key\]'.* are kept"):
        ask()
    server.requests.clear()
    server.respond = topic
    assert np.isfinite(ask()[0]).all()
    assert len(server.requests) == 20 - len(answered)
    assert set(answered).isdisjoint(map(asked, server.requests))


def test_a_kill_loses_no_answer(server, tmp_path):
    tickets(60)[0].to_csv(tmp_path / "rows.csv", index=False)
    stalled, over = threading.Semaphore(0), threading.Event()

    def stall_after_ten(request):
        if asked(request) not in map(asked, server.requests[:10]):
            stalled.release()
            over.wait()
        return topic(request)

    server.respond = stall_after_ten
    command = f"fit rows.csv --out run --encoder tfidf --teacher {server.url} --teacher-rows 40"
    with subprocess.Popen(
        [sys.executable, "-m", "fewlabel", *command.split()], cwd=tmp_path
    ) as fit:
        all_wait = all(stalled.acquire(timeout=120) for _ in range(4))
        fit.kill()
    over.set()
    assert all_wait
    answered, server.respond = set(map(asked, server.requests[:10])), topic
    for path in (tmp_path / "cache" / "answers").iterdir():
        with path.open("ab") as file:
            file.write(b"\n[12345, [[0")
    server.requests.clear()
    fewlabel.fit(tmp_path / "rows.csv", teacher=server.url, teacher_rows=40, **QUICK)
    assert server.requests
    assert answered.isdisjoint(map(asked, server.requests))


@pytest.mark.parametrize(
    ("reply", "message", "most_requests"),
    [
        ((401, {"error": {"message": f"bad key {KEY[:9]}"}}), "HTTP 401. Put a key", 1),
        ((404, {}), "HTTP 404. Check the URL", 1),
        ((307, {}), "redirect, which is not followed", 1),
        ((200, {"hello": 1}), "did not reply like", 1),
        ((400, {"error": {"message": "no pictures"}}), "HTTP 400: 'no pictures'", 14),
    ],
)
def test_a_faulty_setup_is_named_after_few_requests(server, ask, reply, message, most_requests):
    server.respond = lambda request: reply
    with pytest.raises(FewLabelError, match=message):
        ask()
    assert len(server.requests) <= most_requests
    assert "/elsewhere" not in server.paths


def test_refused_rows_and_replies_without_a_class_abstain(server, ask):
    replies = [(400, {}), "I would rather not say."]
    server.respond = lambda request: replies.pop() if replies else topic(request)
    scores, notes = ask()
    assert np.isnan(scores).all(axis=1).sum() == 2
    assert {"tiny refused 1 row.", "tiny named no class for 1 of 20 rows."} <= set(notes)


@pytest.mark.parametrize(
    "objection",
    [
        (400, {"error": {"message": "Unsupported parameter: 'max_tokens'"}}),
        (200, {"choices": [{"message": {"content": "<think>billing"}, "finish_reason": "length"}]}),
    ],
)
def test_a_model_that_reasons_gets_its_own_settings(server, ask, objection):
    server.respond = lambda r: objection if "max_tokens" in r else f"<think>hm</think>{topic(r)}"
    assert np.isfinite(ask()[0]).all()
    assert len(server.requests) == 21


def test_a_server_that_is_down_is_needed_only_for_new_answers(server, ask):
    scores, _ = ask()
    server.shutdown()
    server.server_close()
    np.testing.assert_array_equal(ask()[0], scores)
    server.url += "/other"
    with pytest.raises(FewLabelError, match="Cannot reach"):
        ask()


def test_of_several_models_one_must_be_named(server, ask):
    server.models = ["small", "large"]
    with pytest.raises(FewLabelError, match="several models: 'small', 'large'"):
        ask()
    ask("#owner/large:8b")
    assert {request["model"] for request in server.requests} == {"owner/large:8b"}


@pytest.mark.parametrize(
    "form", ["http://me:secret@{}", "http://{}?key=secret", "me:secret@{}", "{}"]
)
def test_a_url_with_a_secret_or_without_a_scheme_is_refused_unquoted(server, form):
    with pytest.raises(FewLabelError, match="A teacher's URL") as error:
        fewlabel.fit(tickets(30)[0], teacher=form.format(server.url.removeprefix("http://")))
    assert "secret" not in str(error.value)
    assert server.paths == []


def test_table_rows_and_pictures_are_sent_but_not_other_columns(server, teacher_of):
    server.respond = lambda request: "1"
    frame, truth = orders(40)
    frame["id"] = range(1000, 1040)
    teacher, _ = teacher_of(
        frame, pd.Series(truth, name="is_online").where(frame.index < 4), server.url
    )
    np.testing.assert_array_equal(teacher.scores(np.array([5])), [[0, 1]])
    assert f"channel: {frame['channel'][5]}" in asked(server.requests[0])
    assert "1005" not in asked(server.requests[0])
    assert "is_online" in server.requests[0]["messages"][0]["content"]

    teacher, _ = teacher_of([*stripes(3)[0], None], None, server.url, classes=[0, 1])
    assert np.isfinite(teacher.scores(np.arange(4))).all(axis=1).tolist() == [1, 1, 1, 0]
    assert asked(server.requests[-1])[0]["image_url"]["url"].startswith("data:image/jpeg;base64,")

    with pytest.raises(FewLabelError, match="cannot read array input"):
        teacher_of(np.eye(4), [0, 1, None, None], server.url)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("**Spam**.", "spam"),
        ('{"class": "card_lost"}', "card_lost"),
        ("spam\nIt is no card_lost.", "spam"),
        ("The class is card lost.", "card_lost"),
        ("This one is not spam", "not spam"),
        ("a", "a"),
        ("It is a tricky one", None),
        ("It isn't spam", None),
        ("spam or card_lost", None),
        ("- spam\n- card_lost", None),
        ("spammer", None),
        ("", None),
    ],
)
def test_the_class_in_a_reply(reply, expected):
    classes = np.array(["a", "card_lost", "not spam", "spam"])
    index = class_in_reply(reply, classes)
    assert (classes[index] if index >= 0 else None) == expected


def test_an_llm_teaches_several_labels_a_row(server):
    frame, truth = tagged_tickets(120, 16)
    known = dict(zip(frame["text"], truth, strict=True))
    server.respond = lambda request: "\n".join(known[asked(request)]) or "none"
    run = fewlabel.fit(frame, encoder="tfidf", teacher=server.url, teacher_rows=60)
    system, example, reply, *_ = (each["content"] for each in server.requests[0]["messages"])
    assert "all labels that apply" in system
    assert reply == ("\n".join(known[example]) or "none")
    teacher = run.report["teachers"][-1]
    assert (teacher["answered"], teacher["accuracy"]["estimate"]) == (len(server.requests), 1)
