"""Runs Python as a process of its own, with an empty cache. Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(arguments: list[str], folder: str | Path) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | {"FEWLABEL_CACHE": cache},
            stdout=output,
            stderr=output,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        printed = output.read()
    if status:
        sys.exit(f"This failed: python {' '.join(arguments)}\n{printed}")
    print("".join(line for line in printed.splitlines(True) if " about " in line), end="")
    return seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
