import re
import subprocess
import sys

import numpy as np
import pytest
from samples import tickets


@pytest.fixture
def url():
    """That of a small LLM under `transformers serve`, on a free port of loopback."""
    arguments = "serve HuggingFaceTB/SmolLM2-135M-Instruct --host 127.0.0.1 --port 0 --device cpu"
    command = [
        sys.executable,
        "-m",
        "transformers.cli.transformers",
        *arguments.split(),
        "--log-level",
        "info",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            lines = []
            for line in server.stdout:
                if found := re.search(r"running on (http://127\.0\.0\.1:\d+)", line):
                    break
                lines.append(line)
            assert found, "".join(lines)
            yield f"{found[1]}/v1"
        finally:
            server.terminate()


@pytest.mark.hub
def test_a_real_server_names_classes(url, teacher_of, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    frame, _ = tickets(60, per_class=8)
    teacher, _ = teacher_of(frame["text"], frame["label"], url)
    with pytest.warns(UserWarning, match="Sending 3 rows and 6 labeled examples to .*SmolLM2"):
        scores = teacher.scores(np.arange(3))
    assert np.nansum(scores) >= 2
