"""The time and peak memory of every command and of its Python form, each as a process of its own.

DATA holds dbpedia14/train.parquet. The tables are made up: CSV files of numbers, categories and
dates. The encoders are downloaded and converted beforehand, but no row is in the cache at first.
`serve.py` times the server. Linux or macOS.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from commands import run

LABELS, TEST_ROWS = 60, 300
MOST_STUDIED = 1000  # rows, since a study is dozens of fits
OPEN = "import fewlabel, pandas as pd; run = fewlabel.open_run('run'); "
ROWS = "import fewlabel, pandas as pd; rows = pd.read_csv('pool.csv'); "
STUDY = "--method linear --method poisson --seeds 2"
# Each step has a command and a Python form. Both start from the run of the steps before it.
STEPS = {
    "fit": ("fit pool.csv --out run", ROWS + "fewlabel.fit(rows).predictions"),
    "predict, one row": (
        "predict run one.csv --out out.csv",
        "import fewlabel, pandas as pd; fewlabel.load('run').predict(pd.read_csv('one.csv'))",
    ),
    "predict": ("predict run new.csv --out out.csv", OPEN + "run.predict(pd.read_csv('new.csv'))"),
    "suggest": ("suggest run --out suggested.csv", OPEN + "run.suggest(50)"),
    "audit": ("audit run --seed 0 --out audit.csv", OPEN + "run.audit(50, seed=0)"),
    "audit --answers": ("audit run --answers audit.csv", OPEN + "run.add_answers('audit.csv')"),
    "evaluate": ("evaluate run test.csv", OPEN + "run.evaluate('test.csv')"),
    "export": ("export run --out exported", OPEN + "run.model.export('exported-too')"),
    "label, until it listens": ("label run --no-browser", None),
    "fit --add-labels": (
        "fit pool.csv --out run --add-labels suggested.csv",
        OPEN + "run.add_labels('suggested.csv'); run.refit()",
    ),
    "study": (
        f"study compare all.csv --out study {STUDY}",
        "import fewlabel; "
        "fewlabel.study('compare', 'all.csv', out='too', methods=['linear', 'poisson'], seeds=2)",
    ),
}


def table(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(20)
    truth = random.integers(6, size=rows)
    numbers = random.normal(size=(6, 12))[truth] + 1.2 * random.normal(size=(rows, 12))
    return (
        pd.DataFrame(numbers.round(3))
        .add_prefix("x")
        .assign(
            region=[f"region {n}" for n in truth + random.integers(9, size=rows)],
            plan=random.choice(["free", "basic", "pro"], rows),
            day=np.datetime64("2024-01-01") + random.integers(700, size=rows),
            label=[f"class {n}" for n in truth],
        )
    )


def measure(everything: pd.DataFrame, folder: Path, cache: Path) -> dict[str, str]:
    """Each step's figures. The first half of the rows is the pool, and the rest is new."""
    pool, new = everything[: len(everything) // 2], everything[len(everything) // 2 :]
    files = {
        "all": pool,
        "pool": pool.assign(label=pool["label"][:LABELS]),
        "new": new.drop(columns="label"),
        "one": new.drop(columns="label")[:1],
        "test": new[:TEST_ROWS],
    }
    for name, rows in files.items():
        rows.to_csv(folder / f"{name}.csv", index=False)

    figures = {}
    for name, (command, script) in STEPS.items():
        if name == "study" and len(pool) > MOST_STUDIED:
            figures[name] = ""
            continue
        found = []
        if script:  # first, as it changes no file that the command reads, and on its own cache
            own = shutil.copytree(cache, folder / "cache")
            found.append(run(["-c", script], folder, own))
            shutil.rmtree(own)
        until = "http://" if command.startswith("label") else None
        found.insert(0, run(["-m", "fewlabel", *command.split()], folder, cache, until))
        if name in ("suggest", "audit"):
            asked = pd.read_csv(path := folder / command.split()[-1])
            asked.assign(label=pool["label"].to_numpy()[asked["row"]]).to_csv(path, index=False)
        figures[name] = "; ".join(f"{seconds:.1f} s, {memory:.2f} GB" for seconds, memory in found)
        print(f"{len(pool):,} rows, {name}: {figures[name]}", flush=True)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--large", type=int, default=100_000, help="rows of the large table")
    args = parser.parse_args()

    texts = pd.read_parquet(args.data / "dbpedia14" / "train.parquet")[["text", "label"]]
    texts = texts.sample(630, random_state=20, ignore_index=True)
    inputs = {  # made only when needed, as a process inherits the peak memory of this one
        "300 texts": lambda: texts[:600],
        "500 table rows": lambda: table(1000),
        f"{args.large:,} table rows": lambda: table(2 * args.large),
    }
    with tempfile.TemporaryDirectory() as name:
        (cache := Path(name, "cache")).mkdir()
        texts[600:].to_csv(Path(name, "first.csv"), index=False)
        run(["-m", "fewlabel", "fit", "first.csv", "--out", "first"], name, cache)
        for what in ("-m fewlabel --help", "-c __import__('fewlabel').FewLabelClassifier"):
            print(f"python {what}: {run(what.split(), name)[0]:.2f} s")
        columns = {
            title: measure(rows(), Path(tempfile.mkdtemp(dir=name)), cache)
            for title, rows in inputs.items()
        }
    print("| Command; its Python form |", " | ".join(columns), "|")
    for step in STEPS:
        print(f"| {step} |", " | ".join(figures[step] for figures in columns.values()), "|")


if __name__ == "__main__":
    main()
