"""Runs Python as a process of its own. Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(
    arguments: list[str],
    folder: str | Path,
    cache: Path | None = None,
    until: str | None = None,
    source: Path | None = None,
) -> tuple[float, float]:
    """Seconds, and peak memory in GB. Without a `cache`, it gets an empty one.

    A server is stopped once it prints `until`. `source` is another version's checkout to run.
    """
    with tempfile.TemporaryDirectory() as empty:
        settings = {"FEWLABEL_CACHE": str(cache or empty), "PYTHONUNBUFFERED": "1"}
        if source:
            settings["PYTHONPATH"] = str(source.absolute() / "src")
        start, printed, stopped = time.perf_counter(), [], None
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for line in process.stdout:
            printed.append(line)
            if "will take about" in line:
                print(f"After {time.perf_counter() - start:.0f} s: {line}", end="", flush=True)
            if until and until in line and not stopped:
                stopped = time.perf_counter()
                process.terminate()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = (stopped or time.perf_counter()) - start
    if seconds > 20:  # On a busy machine, this is far less than the cores allow.
        print(f"({usage.ru_utime + usage.ru_stime:.0f} processor seconds) ", end="")
    if status and not stopped:
        sys.exit(f"This failed: python {' '.join(arguments)}\n{''.join(printed)}")
    return seconds, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
