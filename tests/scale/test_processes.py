import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fewlabel.core.processes import interface_toward

SCRIPT = Path(__file__).with_name("in_processes.py")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The folders of one process and of two, and what each of the three found."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    launcher = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    folders = [tmp_path_factory.mktemp(name) for name in ("one", "two")]
    for folder, start in zip(folders, ([], [*launcher, "--main_process_port", port]), strict=True):
        environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
        command = [sys.executable, *start, SCRIPT]
        subprocess.run(command, cwd=folder, env=environment, check=True, timeout=400)
    files = [file for folder in folders for file in sorted(folder.glob("found-*"))]
    return folders, [pickle.loads(file.read_bytes()) for file in files]


@pytest.mark.parametrize(
    "name",
    [
        "FixMatch",
        "FreeMatch",
        "FlexMatch",
        "TemporalEnsembling",
        "VAT",
        "Adversarial",
        "pretrained",
    ],
)
def test_two_processes_train_what_one_does(runs, name):
    alone, first, second = runs[1]
    np.testing.assert_array_equal(first[name], second[name])
    np.testing.assert_allclose(first[name], alone[name], atol=1e-3)


def test_weights_statistics_and_the_methods_memory_stay_the_same_in_both(runs):
    _, first, second = runs[1]
    assert {"sums", "visits"} < set(first["memory"]["temporal-ensembling"])
    assert any("running_mean" in key for key in first["memory"]["mean-teacher"])
    np.testing.assert_equal(first["memory"], second["memory"])


def test_each_does_half_of_the_work(runs):
    alone, first, second = runs[1]
    assert (max(alone["passes"]), max(first["passes"]), max(second["passes"])) == (13, 7, 6)
    assert first["encoded"] + second["encoded"] == alone["encoded"]
    assert second["encoded"] >= 200


def test_frozen_features_give_the_same_files(runs):
    for name in ("run/predictions.csv", "new.csv"):
        one, two = ((folder / name).read_text() for folder in runs[0])
        assert one == two


def test_the_interface_toward_the_first_machine_is_found():
    assert interface_toward("127.0.0.1") in ("lo", "lo0")


def test_processes_with_other_rows_are_refused(runs):
    assert all("different rows" in each["unlike"] for each in runs[1][1:])
