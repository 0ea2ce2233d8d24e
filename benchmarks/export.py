"""How often an export agrees with `predict` on test rows, in a new environment without torch."""

import argparse
import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pandas as pd
from draws import draw

FITS = [
    ("ag_news", 1000, "--effort fast"),
    ("cifar10", 500, "--effort fast"),
    ("adult", 3000, "--effort fast"),
    ("pendigits", 3000, "--method vat"),
    ("fashion_mnist", 1000, "--method fixmatch --set steps=300"),
    ("sst2", 500, "--method transfer --set steps=20"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data

    def run(python: str | Path, arguments: str) -> str:
        done = subprocess.run(
            [python, *arguments.split()], cwd=folder, capture_output=True, text=True
        )
        return sys.exit(done.stderr) if done.returncode else done.stdout

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        venv.create(folder / "bare", with_pip=True)
        bare = folder / "bare" / "bin" / "python"
        for name, rows, options in FITS:
            task = draw(data / name, "5-a-class", seed=0)
            pool = task.pool.sort_values("label", kind="stable")[: 500 if name == "sst2" else None]
            pool.to_parquet(folder / "pool.parquet", index=False)
            task.test[:rows].to_parquet(folder / "test.parquet")
            run(sys.executable, f"-m fewlabel fit pool.parquet --out {name} {options}")
            run(sys.executable, f"-m fewlabel predict {name} test.parquet --out own.parquet")
            run(sys.executable, f"-m fewlabel export {name} --out onnx")
            run(bare, "-m pip install -r onnx/requirements.txt")
            assert "torch" not in run(bare, "-m pip freeze")
            lines = run(bare, "-I onnx/predict.py test.parquet").splitlines()
            own = pd.read_parquet(folder / "own.parquet")["prediction"]
            same = (own == [json.loads(line)["prediction"] for line in lines]).mean()
            size = (folder / "onnx" / "model.onnx").stat().st_size / 1e6
            print(f"{name}, {options}: {same:.1%} of {len(own):,} rows, {size:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
