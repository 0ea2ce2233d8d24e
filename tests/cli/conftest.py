import sys

import pytest
from samples import tickets

from fewlabel.cli import main


@pytest.fixture
def fewlabel(tmp_path, monkeypatch, capsys):
    """Runs a command among tickets.csv and test.csv. Gives its output, or its error if `fails`."""
    monkeypatch.chdir(tmp_path)
    frame, _ = tickets(90)
    frame.insert(0, "id", [f"{row:03}" for row in range(len(frame))])
    frame.to_csv("tickets.csv", index=False)
    test, truth = tickets(30, seed=1)
    test.assign(label=truth).to_csv("test.csv", index=False)

    def run(command, fails=False):
        monkeypatch.setattr(sys, "argv", ["fewlabel", *command.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, (stop.value.code, printed.err)
        return stop.value.code if fails else printed.err + printed.out

    return run
