import json
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from samples import blobs, stripes

from fewlabel import FewLabelError, study
from fewlabel.data import dataset_from_python
from fewlabel.methods import VAT, Linear, Poisson, Supervised
from fewlabel.studies import fits
from fewlabel.studies.designs import Design
from fewlabel.studies.scores import Scores, labels_needed
from fewlabel.studies.validation import at_size, hoeffding_margin, hoeffding_size

X, Y = blobs(500, classes=4, spread=4.0)
ROWS = {"data": X[:400], "y": Y[:400], "test": (X[400:], Y[400:])}
BRIEF = VAT(steps=15, batch_size=8, unlabeled_batch_size=8)


def run(kind, out, **options):
    usual = {"methods": ["linear", "poisson"], "seeds": 2, "labels": 12, "jobs": 1}
    return study(kind, out=out, **ROWS | usual | options)


def design(**given):
    usual = {"labels": [12], "pools": [], "validation": [], "known": []}
    return Design(dataset_from_python(X, Y), **usual | given)


@dataclass
class Failing(Linear):
    name = "failing"

    def fit(self, problem):
        if len(problem.labels) > 12:
            raise ZeroDivisionError("<b>no_luck</b>")
        return super().fit(problem)


def test_budgets_are_even_nested_and_apart_from_the_pool():
    small, large = design(labels=[8, 20]).draws("labels", seed=0)
    assert np.bincount(Y[large.labeled]).tolist() == [5] * 4
    assert set(small.labeled) < set(large.labeled)
    assert sorted([*large.labeled, *large.pool]) == list(range(500))
    assert set(design(labels=[8]).draws("labels", seed=1)[0].labeled) != set(small.labeled)


def test_a_mismatch_keeps_the_size_of_the_pool_and_the_labels():
    draws = design(known=["1", 3]).draws("mismatch", seed=0)
    assert {len(draw.pool) for draw in draws} == {238}
    assert set(Y[draws[0].labeled]) == {1, 3}
    for draw in draws:
        assert np.isin(Y[draw.pool], [0, 2]).mean() == pytest.approx(draw.x, abs=0.005)
        np.testing.assert_array_equal(draw.labeled, draws[0].labeled)


def test_validation_rows_count_in_the_budget_and_are_never_trained_on():
    tuning = design().for_tuning(design().draws("compare", 0)[0])
    assert (len(tuning.labeled), len(tuning.checked)) == (10, 2)
    for draw in (tuning, *design().draws("validation", 0)):
        assert not set(draw.checked) & {*draw.labeled, *draw.pool}


@pytest.mark.parametrize(
    ("kind", "options", "count", "said"),
    [
        ("labels", {"labels": [8, 16]}, 8, "linear needs"),
        ("unlabeled", {"pool": [30, 300]}, 6, "with 30 unlabeled rows"),
        ("mismatch", {}, 12, "behind"),
        ("validation", {}, 4, "validation rows pick the best method"),
        ("compare", {"trials": 2}, 7, "the best method that"),
    ],
)
def test_each_study_writes_its_files_and_announces_its_fits(
    kind, options, count, said, tmp_path, capsys
):
    found = run(kind, tmp_path, verbose=True, **options)
    results = pd.read_csv(tmp_path / "results.csv")
    assert len(results) == count
    assert results["accuracy"].between(0.4, 1).all()
    assert f"runs {count + len(found.trials)} fits" in capsys.readouterr().err
    assert said in found.finding
    assert said in (tmp_path / "report.html").read_text()
    for name, part in (
        ("table.md", "| poisson"),
        ("table.tex", "poisson &"),
        ("chart.svg", "<svg"),
    ):
        assert part in (tmp_path / name).read_text()


def test_a_study_fits_what_the_classifier_does(tmp_path):
    from fewlabel import FewLabelClassifier

    results = run("labels", tmp_path, seeds=[3]).results.set_index("method")
    (draw,) = Design(dataset_from_python(X[:400], Y[:400]), [12], [], [], []).draws("labels", 3)
    labels = np.r_[Y[draw.labeled], [-1] * len(draw.pool)]
    model = FewLabelClassifier(Poisson(), random_state=3).fit(
        X[[*draw.labeled, *draw.pool]], labels
    )
    assert results.loc["poisson", "accuracy"] == model.score(*ROWS["test"])


def test_baselines_join_and_get_as_many_trials(tmp_path, tiny_image):
    pictures, truth = stripes(40)
    options = {"methods": [BRIEF], "labels": 10, "seeds": 1, "trials": 2, "jobs": 1}
    options |= {"transfer_network": str(tiny_image()), "settings": ["transfer.steps=3"]}
    found = study("compare", pictures, truth, out=tmp_path, **options)
    assert found.trials["method"].value_counts().to_dict() == {
        "vat": 2,
        "supervised": 2,
        "transfer": 2,
    }
    assert found.trials["labels"].eq(8).all()
    assert found.results["labels"].tolist() == [10, 10, 10, 32]
    rates = [json.loads(each)["learning_rate"] for each in found.trials["settings"][::2]]
    assert rates == [3e-3, 3e-3, 1e-5]


def test_test_labels_change_no_model_and_no_setting(tmp_path):
    options = {"methods": ["poisson", BRIEF], "trials": 3, "seeds": 1, "labels": 24}
    true = run("compare", tmp_path / "a", **options)
    false = run("compare", tmp_path / "b", test=(X[400:], (Y[400:] + 1) % 4), **options)
    assert (true.results["accuracy"] != false.results["accuracy"]).all()
    assert true.results["settings"].tolist() == false.results["settings"].tolist()
    first, second = (
        {path.name: json.loads(path.read_text()) | {"seconds": 0} for path in folder.iterdir()}
        for folder in (tmp_path / "a" / "fits", tmp_path / "b" / "fits")
    )
    assert first == second


def test_two_dask_workers_give_the_results_of_one_process(tmp_path):
    from distributed import Client

    options = {"methods": ["poisson", BRIEF], "trials": 2, "seeds": 1, "labels": 24}
    alone = run("compare", tmp_path / "a", **options)
    cluster = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": None}
    with Client(**cluster, host="127.0.0.1") as client, joblib.parallel_config(backend="dask"):
        shared = run("compare", tmp_path / "b", jobs=None, **options)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    for table in ("results", "trials"):
        first, second = (getattr(each, table).drop(columns="seconds") for each in (alone, shared))
        pd.testing.assert_frame_equal(first, second)


def test_a_backend_without_generators_works_too(tmp_path):
    alone = run("labels", tmp_path / "a", seeds=1)
    with joblib.parallel_config(backend="multiprocessing"):
        shared = run("labels", tmp_path / "b", seeds=1)
    assert shared.results["accuracy"].tolist() == alone.results["accuracy"].tolist()


def test_a_stopped_study_runs_only_what_is_missing(tmp_path, monkeypatch):
    whole, calls, fit = run("compare", tmp_path / "whole", trials=3), [], fits.fit_classifier

    def counted(*given):
        calls.append(given)
        if len(calls) == 9:
            raise KeyboardInterrupt
        return fit(*given)

    monkeypatch.setattr(fits, "fit_classifier", counted)
    with pytest.raises(KeyboardInterrupt):
        run("compare", tmp_path / "stopped", trials=3)
    next((tmp_path / "stopped" / "fits").iterdir()).write_text('{"test": [1')
    resumed = run("compare", tmp_path / "stopped", trials=3)
    assert len(calls) == 2 + len(list((tmp_path / "whole" / "fits").iterdir()))
    assert str(resumed) == str(whole)


def test_a_failed_fit_is_recorded_and_the_rest_go_on(tmp_path):
    results = run("labels", tmp_path, methods=["linear", Failing()], labels=[8, 16]).results
    failed = results[results["accuracy"].isna()]
    assert failed[["method", "labels"]].to_numpy().tolist() == [["failing", 16]] * 2
    assert failed["failure"].str.contains("ZeroDivisionError").all()
    assert "&lt;b&gt;no_luck" in (tmp_path / "report.html").read_text()
    with pytest.raises(FewLabelError, match=r"Every fit failed.*no_luck"):
        run("labels", tmp_path, methods=[Failing()], labels=16)
    assert len(pd.read_csv(tmp_path / "results.csv")) == len(results)


def test_a_method_does_not_win_by_failing_where_it_is_hard(tmp_path):
    @dataclass
    class Picky(Linear):
        name = "picky"

        def fit(self, problem):
            assert len(problem.labels) > 4
            return super().fit(problem)

    found = run("labels", tmp_path, methods=["linear", Picky()], labels=[4, 200])
    assert "linear has the lowest error" in found.finding


def test_a_changed_function_or_network_is_fitted_again(tmp_path):
    def fit(weak, seed):
        torch.manual_seed(seed)
        method, network = Supervised(steps=3, weak=weak), torch.nn.Linear(X.shape[1], 4)
        run("labels", tmp_path, methods=[method], network=network, seeds=1)
        return len(list((tmp_path / "fits").iterdir()))

    same, zero = (lambda x, *_: x), (lambda x, *_: 0 * x)
    assert [fit(same, 0), fit(same, 0), fit(zero, 0), fit(zero, 1)] == [1, 1, 2, 3]


def test_a_test_is_its_own_split_and_only_its_labeled_rows(tmp_path):
    frame = pd.DataFrame(X).add_prefix("x").assign(label=Y)
    frame[:400].to_csv(tmp_path / "train.csv", index=False)
    frame[400:].to_csv(tmp_path / "test.csv", index=False)
    found = run("labels", tmp_path / "a", data=tmp_path / "train.csv", y=None, test=tmp_path)
    assert "tested on 100 rows" in found.notes[0]
    found = run("labels", tmp_path / "b", test=(X[400:], np.r_[Y[400:430], [-1] * 70]))
    assert "tested on 30 rows" in found.notes[0]


def test_a_folder_of_the_users_is_left_alone(tmp_path):
    (tmp_path / "fits").mkdir()
    with pytest.raises(FewLabelError, match="left alone"):
        run("labels", tmp_path)


def test_a_method_with_more_steps_than_its_baseline_is_named(tmp_path):
    found = run("labels", tmp_path, methods=[BRIEF], settings="supervised.steps=2", seeds=1)
    assert "vat and its baseline differ in steps." in found.notes


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("best", {}, "no study 'best'"),
        ("labels", {"labels": 3}, "there are 4 classes"),
        ("labels", {"labels": 400}, "some must be hidden"),
        ("labels", {"settings": ["colour=1"]}, "No method of the study"),
        ("labels", {"network": "mlp"}, "trains a network"),
        ("labels", {"methods": ["nowhere:Mine"]}, "Cannot import"),
        ("unlabeled", {"labels": [8, 12]}, "Only the study labels"),
        ("labels", {"trials": 3}, "no use for --trials"),
        ("labels", {"test": X}, "give test as"),
        ("validation", {"methods": "linear"}, "a second --method"),
        ("compare", {"labels": 4}, "cannot spare"),
        ("mismatch", {"known": ["cat"]}, "no class 'cat'"),
        ("validation", {"validation": 100}, "sets of up to 38"),
    ],
)
def test_a_study_that_cannot_work_is_refused_before_any_fit(kind, options, message, tmp_path):
    with pytest.raises(FewLabelError, match=message):
        run(kind, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_gain_is_paired_and_covers_the_truth():
    random, held = np.random.default_rng(0), []
    for _ in range(300):
        scores, hard = Scores(), random.random(400)
        for seed in range(3):
            level = 0.6 + 0.1 * random.normal()  # shared by both, so that pairing removes it
            scores.add("a", 1, seed, hard < level + 0.05 + 0.02 * random.normal())
            scores.add("b", 1, seed, hard < level)
        gain = scores.gain("a", 1, "b")
        held.append((gain.low <= 0.05 <= gain.high, gain.high - gain.low))
    share, width = np.mean(held, axis=0)
    assert share >= 0.93
    assert width < 0.15


def test_labels_needed_are_interpolated_on_a_log_scale():
    curve = {10: 0.4, 40: 0.2}
    assert [labels_needed(curve, error) for error in (0.5, 0.3, 0.1)] == pytest.approx(
        [10, 20, None]
    )


def test_validation_sets_are_disjoint_and_a_tie_is_half_a_flip():
    right = np.array([[1, 1, 0, 0, 1, 0, 1], [0, 0, 1, 1, 0, 1, 1]], bool)
    found = at_size([right], [np.array([0.9, 0.8])], size=2)
    assert (found.sets, found.flips, found.picks, found.spreads) == (3, 0.5, 0.5, [0.5, 0.5])
    assert hoeffding_size(0.01) == 18_445
    assert hoeffding_margin(100) == pytest.approx(0.136, abs=5e-4)
