import multiprocessing
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

# Children start with the imports done, so that a kill falls on the work itself.
STARTER = multiprocessing.get_context("forkserver")
PRELOADED = [
    "fewlabel.cli",
    "fewlabel.workflow.on_files",
    "sklearn.linear_model",
    "sklearn.decomposition",
]
CHILD = """
import os, resource, sys
os.chdir(folder)
os.environ["FEWLABEL_CACHE"] = cache
for stream in (1, 2):
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
exec(before)
sys.argv = ["fewlabel", *command.split()]
from fewlabel.cli import main
main()
"""


def start(command, before="", cache="cache", log="log"):
    STARTER.set_forkserver_preload(PRELOADED)
    Path(log).unlink(missing_ok=True)
    given = {"folder": str(Path.cwd()), "command": command, "before": before}
    child = STARTER.Process(target=exec, args=(CHILD, given | {"cache": cache, "log": log}))
    child.start()
    return child


def finish(child, log="log"):
    child.join(120)
    printed = Path(log).read_text()
    assert "Traceback" not in printed
    return child.exitcode, printed


def hidden_files():
    return [path.name for path in Path().glob(".*")]


def test_after_twenty_kills_the_earlier_run_predicts_and_a_rerun_is_unbroken(fewlabel, tiny_text):
    earlier = "fit tickets.csv --out run --encoder tfidf --method linear"
    later = f"fit tickets.csv --out run --encoder {tiny_text()} --method poisson"

    def predicted():
        fewlabel("predict run test.csv --out out.csv")
        return Path("out.csv").read_text()

    finish(start("--version"))
    begun = time.monotonic()
    assert finish(start(later))[0] == 0
    seconds, unbroken, new = (
        time.monotonic() - begun,
        Path("run/predictions.csv").read_text(),
        predicted(),
    )
    killed = 0
    for number, share in enumerate(np.random.default_rng(0).random(20)):
        fewlabel(earlier)
        old, child = predicted(), start(later, cache=f"cache-{number}")
        time.sleep(share * seconds)
        child.kill()
        child.join()
        killed += child.exitcode == -signal.SIGKILL
        assert predicted() in (old, new)
        assert finish(start(later, cache=f"cache-{number}"))[0] == 0
        assert Path("run/predictions.csv").read_text() == unbroken
        assert hidden_files() == []
    assert killed


def test_a_kill_amid_the_swap_loses_no_run(fewlabel):
    fewlabel("fit tickets.csv --out run --encoder tfidf --method linear")
    Path("run/notes.txt").write_text("mine")
    die = "from pathlib import Path; r = Path.rename\n"
    die += "Path.rename = lambda a, b: (r(a, b), a.name == 'run' and os.kill(os.getpid(), 9))"
    assert finish(start("fit tickets.csv --out run --encoder tfidf", die))[0] == -signal.SIGKILL
    assert not Path("run").exists()
    fewlabel("predict run test.csv --out out.csv")
    assert (Path("run/notes.txt").read_text(), hidden_files()) == ("mine", [])


@pytest.mark.parametrize(
    "stage",
    ["data.inputs.read_texts", "fitting.pipeline.fit_members", "workflow.folder.write_rows"],
)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_says_how_to_go_on(fewlabel, stage, number):
    fewlabel("fit tickets.csv --out run --encoder tfidf --method linear")
    before = Path("run/report.json").read_text()
    module, _, name = f"fewlabel.{stage}".rpartition(".")
    kill = f"lambda *_: os.kill(os.getpid(), {int(number)})"
    stop = f"import importlib; importlib.import_module({module!r}).{name} = {kill}"
    status, printed = finish(start("fit tickets.csv --out run --encoder tfidf", stop))
    assert (status, hidden_files()) == (128 + number, [])
    assert "Run the same command to go on" in printed
    assert Path("run/report.json").read_text() == before


@pytest.mark.parametrize(
    "command",
    [
        "fit tickets.csv --out run --encoder tfidf",
        "fit tickets.csv --out run --encoder {encoder} --effort fast",
        "evaluate run test.csv",
        "export run --out onnx",
        *(f"predict run tickets.csv --out out.{suffix}" for suffix in ("csv", "parquet", "xlsx")),
    ],
)
def test_a_full_disk_leaves_everything_as_it_was(fewlabel, command, tiny_text):
    def files():
        found = (path for path in Path().rglob("*") if path.parts[0] not in ("log", "cache"))
        return {path: path.read_bytes() for path in found if path.is_file()}

    fewlabel("fit tickets.csv --out run --encoder tfidf --method linear")
    before, cap = files(), "resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    status, printed = finish(start(command.format(encoder=tiny_text()), cap))
    assert status == 1
    assert "free space" in printed or "Make room" in printed
    assert files() == before


def test_two_fits_into_one_run_take_turns(fewlabel, tiny_text):
    command = f"fit tickets.csv --out run --encoder {tiny_text()} --effort fast --method "
    children = {name: start(command + name, log=name) for name in ("auto", "poisson")}
    assert [finish(child, name)[0] for name, child in children.items()] == [0, 0]
    fewlabel("predict run tickets.csv --out out.csv")
    own, again = (
        pd.read_csv(name)[lambda rows: rows["label"].isna()]
        for name in ("run/predictions.csv", "out.csv")
    )
    np.testing.assert_allclose(own["confidence"], again["confidence"], atol=1e-3)
    assert hidden_files() == []


def huge_picture():
    for name in "ab":
        Path("photos", name).mkdir(parents=True)
        Image.new("1", (4, 4)).save(f"photos/{name}/small.png")
    Image.new("1", (14_000, 14_000)).save("photos/huge.png")
    return "photos"


def written(name, *parts):
    with Path(name).open("w") as file:
        file.writelines(parts)
    return name


@pytest.mark.parametrize(
    ("write", "limit"),
    [
        (huge_picture, "170,000,000 pixels"),
        (lambda: written("a.csv", "text,label\n", *["word " * 10**6] * 3, ",a\n"), "10,000,000"),
        (lambda: written("a.csv", "text,label\n", *["word " * 10**6] * 60), "30,000,000"),
        (lambda: written("a.jsonl", '{"text": "', *["word " * 10**6] * 60), "30,000,000"),
        (lambda: written("a.csv", *["1," * 10**6 + "\n"] * 100), "20,000"),
        (lambda: written("a.csv", "text,label\n", *(f"a b,c{n}\n" for n in range(9000))), "5,000"),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and a cap on memory")
def test_input_past_a_limit_is_refused_under_caps_on_memory_and_time(fewlabel, write, limit):
    caps = """
used = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + 2**29,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
"""
    status, printed = finish(start(f"fit {write()} --out run", caps))
    assert (status, Path("run").exists()) == (1, False)
    assert limit in printed
