import numpy as np
import pytest
import torch
from learners import close, learner, trainer

from fewlabel import FewLabelError, methods
from fewlabel.nn.training import loop
from fewlabel.nn.training.checkpoints import Checkpoints
from fewlabel.nn.training.data import Batches
from fewlabel.nn.training.state import TrainState


def assert_same_weights(first, second):
    for ours, theirs in zip(first.snapshots, second.snapshots, strict=True):
        assert ours.keys() == theirs.keys()
        for name, weight in ours.items():
            np.testing.assert_array_equal(weight, theirs[name], err_msg=name)


SMALL = {"steps": 25, "batch_size": 4, "unlabeled_batch_size": 4}


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        (methods.TemporalEnsembling(**SMALL), "table"),
        (methods.FlexMatch(threshold=0.4, optimizer="sgd", **SMALL), "table"),
        (methods.Snapshots(**SMALL), "table"),
        (methods.MeanTeacher(**SMALL), "image"),
        (methods.ReMixMatch(**SMALL), "image"),
        (methods.VAT(pretrain_steps=5, **SMALL), "text"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_resumed_run_ends_with_the_same_weights(method, kind, tmp_path, monkeypatch):
    unbroken = trainer(kind)
    expected, advance, steps = method.train(unbroken), TrainState.advance, []
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_CHECKPOINT_SHARE", 1e9)

    def stop_once(self):
        steps.append(self.done)
        if steps.count(14) == 1 and self.done == 14:
            raise KeyboardInterrupt
        advance(self)

    monkeypatch.setattr(TrainState, "advance", stop_once)
    checkpoints = Checkpoints(tmp_path, "fit", resume=True)
    with pytest.raises(KeyboardInterrupt):
        method.train(trainer(kind, checkpoints=checkpoints))
    resumed = trainer(kind, checkpoints=checkpoints)
    assert_same_weights(method.train(resumed), expected)
    assert steps[-16:] == [14, *range(10, 25)]
    assert resumed.curves == unbroken.curves


def test_a_damaged_checkpoint_is_not_used(tmp_path):
    method, checkpoints = methods.Supervised(**SMALL), Checkpoints(tmp_path, "fit", resume=True)
    expected = method.train(trainer(checkpoints=checkpoints))
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    for damaged in (whole[:-100], whole[:-100] + bytes([whole[-100] ^ 1]) + whole[-99:]):
        path.write_bytes(damaged)
        assert checkpoints.load("supervised 25") is None
    assert_same_weights(method.train(trainer(checkpoints=checkpoints)), expected)


def test_a_fresh_start_keeps_a_checkpoint_that_is_further_on(tmp_path, monkeypatch):
    method, checkpoints = methods.Supervised(**SMALL), Checkpoints(tmp_path, "fit", resume=False)
    method.train(trainer(checkpoints=checkpoints))
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Checkpoints, "save", lambda *arguments: pytest.fail("overwritten"))
    again = trainer(checkpoints=checkpoints)
    method.train(again)
    assert again.step_seconds[0] > 0


def test_a_loss_that_turns_nan_stops_with_the_cause():
    method = methods.Supervised(optimizer="sgd", learning_rate=1e12, clip=0.0, steps=50)
    with pytest.raises(FewLabelError, match=r"labeled loss became NaN .* step \d+.* learning_rate"):
        method.train(trainer())


def test_training_leaves_the_users_random_numbers_alone():
    before = torch.get_rng_state()
    source = trainer()
    methods.VAT(steps=2).train(source).encode(source.inputs)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("size", [3, 7, 20])
def test_batches_pass_over_all_rows_equally_often(size):
    drawn = np.concatenate([Batches(np.arange(7), size, (0,))[index] for index in range(14)])
    np.testing.assert_array_equal(
        np.sort(drawn.reshape(-1, 7)), np.tile(np.arange(7), (2 * size, 1))
    )


def test_the_average_starts_as_the_plain_mean():
    _, found = learner(methods.Supervised(ema=0.999, schedule="constant"))
    weights = []
    for _ in range(4):
        found.advance()
        weights.append(found.data.network.head[1].weight.detach().clone())
    close(found.average.head[1].weight, torch.stack(weights).mean(0))


def test_the_averages_memory_follows_the_length_of_the_run():
    short, long = (trainer().filled(methods.Supervised(steps=steps)).ema for steps in (200, 20_000))
    close((1 - short) / (1 - long), 100)


def test_weight_decay_spares_biases_and_normalization():
    _, found = learner(methods.Supervised(weight_decay=0.1), "image")
    for group in found.optimizer.param_groups:
        assert {weight.ndim > 1 for weight in group["params"]} == {group["weight_decay"] == 0.1}


def test_a_users_augmentation_is_used_and_checked():
    method, found = learner(methods.FixMatch(weak=lambda rows: rows.mul_(2), strong=torch.neg))
    step = found.next_step()
    close(step.strong(step.unlabeled).values, -2 * found.data.rows[step.unlabeled_ids])
    for broken, message in ((torch.log, "NaN"), (torch.flatten, "shape")):
        with pytest.raises(FewLabelError, match=f"given as weak .*{message}"):
            method.set_params(weak=broken).train(trainer())
