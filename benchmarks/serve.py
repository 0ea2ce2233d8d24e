"""`fewlabel serve` beside sentence-transformers and logistic regression behind FastAPI.

    python benchmarks/serve.py speed DATA    # latency of one client, and throughput of 16
    python benchmarks/serve.py soak DATA     # 10,000 requests, with bad ones mixed in

The model is a fit on 2,000 short texts of banking77. All requests go to loopback. Needs Linux.
"""

import argparse
import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from draws import draw

POOL_ROWS, CLIENTS, ROUNDS = 2000, 16, 3
BAD_BODIES = [
    b'{"rows": [{"text": "cut short',
    b"\xff\xfe\x00",
    b"[" * 5000,
    b'{"rows": []}',
    b'{"rows": ["a bare text"]}',
    b'{"rows": [{"other": 1}]}',
    b'{"rows": [{"text": "fine"}, {"text": ["a", "list"]}]}',
    json.dumps({"rows": [{"text": "a"}] * 1001}).encode(),
]


def peer(folder: Path) -> None:
    """Serve the run's own encoders in two ways: a core for each request, and all for one."""
    import torch
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel
    from sentence_transformers import SentenceTransformer
    from sklearn.linear_model import LogisticRegression

    from fewlabel.model.saving import load_model

    encoders = []
    for own in (each.model for each in load_model(folder / "run")[0].encoders):
        encoders.append(SentenceTransformer(str(own.checked_folder()), device="cpu"))
        encoders[-1].max_seq_length = own.size

    def vectors(texts: list[str]) -> np.ndarray:
        return np.hstack([each.encode(texts, show_progress_bar=False) for each in encoders])

    labeled = pd.read_parquet(folder / "pool.parquet").dropna().groupby("label").head(2)
    model = LogisticRegression().fit(vectors(labeled["text"].tolist()), labeled["label"])
    classes, cores, app = model.classes_.tolist(), torch.get_num_threads(), FastAPI()

    class Rows(BaseModel):
        rows: list[dict[str, str]]

    class Predictions(BaseModel):
        predictions: list[dict]

    def answer(request: Rows, threads: int) -> Predictions:
        torch.set_num_threads(threads)
        scores = model.predict_proba(vectors([row["text"] for row in request.rows]))
        found = [
            {
                "prediction": classes[p.argmax()],
                "scores": dict(zip(classes, p.tolist(), strict=True)),
            }
            for p in scores
        ]
        return Predictions(predictions=found)

    @app.post("/threads")
    def in_threads(request: Rows) -> Predictions:
        return answer(request, 1)

    @app.post("/loop")
    async def in_loop(request: Rows) -> Predictions:
        return answer(request, cores)

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


@contextmanager
def started(*arguments: object) -> Iterator[tuple[int, int]]:
    """Yield a server's port and its process id."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(re.search(r"127.0.0.1:(\d+)", server.stdout.readline())[1]), server.pid
        finally:
            server.terminate()


def send(
    port: int, path: str, bodies: list[bytes], clients: int, seconds: float = 600
) -> tuple[list[tuple], float]:
    """Return each request's status, reply and seconds, and the requests a second.

    Each client sends its next request once it has an answer, until `seconds` have passed. It speaks
    bare HTTP, because a library would take much of the CPU time that is being compared.
    """
    results, left = {}, iter(enumerate(bodies))
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n".encode()

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number, body in left:
            start = time.perf_counter()
            writer.write(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
            header = await reader.readuntil(b"\r\n\r\n")
            reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", header)[1]))
            results[number] = int(header.split()[1]), reply, time.perf_counter() - start
            if time.perf_counter() > began + seconds:
                break
        writer.close()

    async def together() -> None:
        await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), 600)

    began = time.perf_counter()
    asyncio.run(together())
    return [results[n] for n in sorted(results)], len(results) / (time.perf_counter() - began)


def bodies_of(texts: pd.Series) -> list[bytes]:
    return [json.dumps({"rows": [{"text": text}]}).encode() for text in texts]


def speed(folder: Path, test: pd.DataFrame, seconds: float) -> None:
    bodies, found = bodies_of(test["text"]), []
    with (
        started("-m", "fewlabel", "serve", folder / "run", "--port", 0) as (own, own_id),
        started(__file__, "peer", folder) as (other, other_id),
    ):
        servers = [(own, "/predict"), (other, "/threads"), (other, "/loop")]
        for number in range(ROUNDS):  # in turns, so that other load falls on all alike
            some = list(np.random.default_rng(number).permutation(np.array(bodies, object)))
            for port, path in servers:
                send(port, path, some[-4:], 2)
                alone, _ = send(port, path, some, 1, seconds / 2)
                process = psutil.Process(own_id if port == own else other_id)
                before = sum(process.cpu_times()[:2])
                together, rate = send(port, path, some, CLIENTS, seconds)
                cpu = 1000 * (sum(process.cpu_times()[:2]) - before) / len(together)
                assert {status for status, _, _ in alone + together} == {200}
                found.append((path, 1000 * np.median([each[2] for each in alone]), rate, cpu))
                print(
                    "{}: {:.1f} ms, {:.1f} a second, {:.1f} CPU ms each".format(*found[-1]),
                    flush=True,
                )
    table = pd.DataFrame(found, columns=["server", "median ms", "requests/s", "CPU ms"])
    table = table.groupby("server", sort=False).median()
    own, peers = table.iloc[0], table.iloc[1:]
    print(table.round(2))
    print(f"Latency: {own['median ms'] / peers['median ms'].min():.2f} of the better peer's")
    print(
        f"Throughput: {own['requests/s'] / peers['requests/s'].max():.1f} times the better peer's"
    )


def soak(folder: Path, test: pd.DataFrame) -> None:
    test.to_parquet(folder / "test.parquet")
    fewlabel(
        "predict",
        folder / "run",
        folder / "test.parquet",
        "--scores",
        "--out",
        folder / "own.parquet",
    )
    own = pd.read_parquet(folder / "own.parquet").drop(columns=list(test)).to_dict("records")
    good, rng = bodies_of(test["text"]), np.random.default_rng(0)
    statuses, wrong, megabytes = Counter(), 0, []
    with started("-m", "fewlabel", "serve", folder / "run", "--port", 0) as (port, pid):
        for _ in range(10):
            rows = np.where(rng.random(1000) < 0.2, -1, rng.integers(len(good), size=1000))
            bad = iter(rng.choice(np.array(BAD_BODIES, object), len(rows)))
            bodies = [next(bad) if row < 0 else good[row] for row in rows]
            results, _ = send(port, "/predict", bodies, CLIENTS)
            for row, (status, reply, _) in zip(rows, results, strict=True):
                statuses[status] += 1
                assert (status == 200) == (row >= 0), reply
                if row >= 0:
                    (answer,) = json.loads(reply)["predictions"]
                    scores = {f"score_{name}": p for name, p in answer.pop("scores").items()}
                    wrong += answer | scores != own[row]
            resident = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
            megabytes.append(round(int(resident[1]) / 1000, 1))
    print(f"Statuses: {dict(statuses)}\nAnswers that differ from predict in any digit: {wrong}")
    print(f"MB after each 1,000 requests: {megabytes}")


def fewlabel(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "fewlabel", *map(str, arguments)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["speed", "soak", "peer"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--effort", default="full")
    parser.add_argument("--seconds", type=float, default=3, help="of each round with 16 clients")
    parser.add_argument("--keep", type=Path, help="a folder for the fit, to use it again")
    args = parser.parse_args()
    if args.what == "peer":
        peer(args.data)
        return

    from fewlabel.model.saving import load_model

    task = draw(args.data / "banking77", "5-a-class", seed=0)
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        if not (folder / "run").exists():
            folder.mkdir(exist_ok=True)
            pool = task.pool.sort_values("label", kind="stable")[:POOL_ROWS]
            pool.to_parquet(folder / "pool.parquet", index=False)
            fewlabel(
                "fit", folder / "pool.parquet", "--out", folder / "run", "--effort", args.effort
            )
        print("Encoders:", *(each.label for each in load_model(folder / "run")[0].encoders))
        if args.what == "speed":
            speed(folder, task.test, args.seconds)
        else:
            os.environ["FEWLABEL_CACHE"] = f"{temporary}/cache"  # so that predict encodes too
            soak(folder, task.test)


if __name__ == "__main__":
    main()
