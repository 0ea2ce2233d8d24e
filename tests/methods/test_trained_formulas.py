import math

import numpy as np
import pytest
import torch
from learners import NO_NOISE, close, learner, spy_on_logits, trainer
from safetensors.torch import load_file

from fewlabel import FewLabelError, methods
from fewlabel.methods.trained import ict, losses, mixmatch, softmatch
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.training.optimizers import WeightAverage


def test_transfer_starts_from_the_checkpoint(tiny_text):
    _, found = learner(methods.Transfer(), "text", str(tiny_text()))
    saved, tower = load_file(tiny_text() / "model.safetensors"), found.data.network.tower
    assert saved.keys() == tower.state_dict().keys()
    assert all(torch.equal(saved[name], value) for name, value in tower.state_dict().items())


def test_each_snapshot_cycle_starts_at_the_full_rate():
    method = methods.Snapshots(steps=20, cycles=4)
    close(
        [method.rate(t) for t in range(20)],
        [(1 + math.cos(math.pi * (t % 5) / 5)) / 2 for t in range(20)],
    )


@pytest.mark.parametrize("steps", [11, 20])
def test_snapshots_are_as_many_as_cycles_and_are_averaged(steps):
    source, method = trainer(), methods.Snapshots(steps=steps, cycles=5)
    trained, rows = method.train(source), source.rows(source.spec(method))
    members = torch.stack([network(torch.tensor(rows)).softmax(1) for network in trained.networks])
    assert len(members.unique(dim=0)) == 5
    close(np.exp(trained.outputs(rows)[1]), members.mean(0))


def test_the_pi_model_has_no_loss_without_noise():
    quiet, found = learner(methods.PiModel(**NO_NOISE, ramp_up=0))
    assert quiet.loss(found.next_step())["consistency"] == 0


@pytest.mark.parametrize(("recipe", "trained"), [("paper", 2), ("oliver", 1)])
def test_only_olivers_pi_model_detaches_a_pass(recipe, trained):
    method, found = learner(methods.PiModel.from_recipe(recipe, ramp_up=0, whiten=False))
    step = found.next_step()
    passes = spy_on_logits(step)
    method.loss(step)["consistency"].backward()
    assert [bool(logits.grad.any()) for logits in passes] == [True] * trained


@pytest.mark.parametrize(("target_pass", "rows"), [("joint", 30), ("separate", 18)])
def test_a_separate_target_pass_takes_no_part_in_the_backward_pass(target_pass, rows):
    method, found = learner(methods.FixMatch(target_pass=target_pass), "image")
    step = found.next_step()
    passes = spy_on_logits(step)
    method.loss(step)
    assert [len(logits) for logits in passes] == [rows]


def test_temporal_targets_equal_the_first_epochs_predictions():
    method, found = learner(methods.TemporalEnsembling(**NO_NOISE, learning_rate=0.0), warm=5)
    step, every = found.next_step(), torch.arange(60)
    close(method.targets(step, every), step.network(found.data.rows).softmax(1))


def test_temporal_targets_sum_to_one_however_often_a_row_was_seen():
    method, found = learner(methods.TemporalEnsembling(), warm=13)
    assert set(found.memory.visits.tolist()) == {2, 3}
    close(method.targets(found.next_step(), torch.arange(60)).sum(1), 1)


def test_the_mean_teacher_gets_no_gradient_and_keeps_its_own_statistics():
    _, found = learner(methods.MeanTeacher(ema=0.0), "image", "wrn-10-1", warm=2)
    teacher, student = found.average, found.data.network
    assert teacher.training
    assert all(weight.grad is None for weight in teacher.parameters())
    assert all(map(torch.equal, teacher.parameters(), student.parameters()))
    assert not torch.equal(*(net.batch_norms()[0].running_mean for net in (teacher, student)))


def test_the_teachers_gap_shrinks_by_the_decay_each_step():
    teacher, student = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    gap = teacher.weight - student.weight
    for _ in range(7):
        WeightAverage(teacher, student, buffers=False).update(torch.tensor(0.1))
    close(teacher.weight - student.weight, 0.9**7 * gap)


def test_pseudo_label_with_threshold_one_is_supervised():
    method, found = learner(methods.PseudoLabel(threshold=1.0, **NO_NOISE), warm=40)
    step = found.next_step()
    plain = torch.nn.functional.cross_entropy(step.network(step.labeled), step.labels)
    close(sum(method.loss(step).values()), plain)
    assert step.mask_rate == 0


def test_uda_has_no_loss_without_augmentation_or_sharpening():
    method, found = learner(methods.UDA(temperature=1.0, threshold=0.0, ramp_up=0, **NO_NOISE))
    close(method.loss(found.next_step())["consistency"], 0, 1e-6)
    method.temperature = 0.4
    assert method.loss(found.next_step())["consistency"] > 1e-3


def test_linear_tsa_runs_from_chance_to_one_and_divides_by_the_rows_kept():
    method, found = learner(methods.UDA(tsa="linear", **NO_NOISE))
    close(method.ceiling(torch.tensor([0, 0.5, 1]), 4), [0.25, 0.625, 1])
    step = found.next_step()
    right = step.network(step.labeled).softmax(1)[torch.arange(6), step.labels]
    assert 0 < (right <= 1 / 3).sum() < 6
    close(method.loss(step)["labeled"], -right[right <= 1 / 3].log().mean())


def test_fixmatch_gives_masked_rows_no_gradient_and_divides_by_the_whole_batch():
    method, found = learner(methods.FixMatch(ramp_up=0, **NO_NOISE), warm=20)
    step = found.next_step()
    confidence = step.network(step.unlabeled).softmax(1).amax(1).detach()
    method.threshold = float(confidence.median()) + 1e-6
    kept, passes = confidence >= method.threshold, spy_on_logits(step)
    term = method.loss(step)["pseudo-label"]
    term.backward()
    assert torch.equal(passes[0].grad[6:].any(1), kept)
    close(term, -confidence[kept].log().sum() / 12)
    close(step.mask_rate, 0.5)


def test_fixmatchs_rate_ends_at_a_fifth():
    method = methods.FixMatch.from_recipe("paper")
    close(method.rate(method.steps) / method.rate(0), 0.1951, 1e-4)


def test_flexmatch_thresholds_start_at_zero_and_follow_the_counts():
    method, found = learner(methods.FlexMatch(threshold=0.95))
    step = found.next_step()
    close(method.thresholds(step), 0)
    step.memory.latest[:50] = torch.tensor([0] * 40 + [1] * 10)
    close(method.thresholds(step), [0.95, 0.95 * 0.25 / 1.75, 0])


def test_freematch_starts_at_chance_and_an_empty_mask_costs_nothing():
    method, found = learner(methods.FreeMatch())
    step = found.next_step()
    close(method.thresholds(step), 1 / 3)
    assert method.more_terms(step, torch.randn(5, 3), torch.zeros(5, dtype=bool))["fairness"] == 0


def test_softmatch_gives_full_weight_from_the_mean_up():
    found = softmatch.weights(torch.tensor([0.5, 0.7, 0.9]), torch.tensor(0.7), torch.tensor(0.04))
    close(found, [math.exp(-(0.2**2) / (2 * 0.04 / 4)), 1, 1])


def test_mixmatch_keeps_half_of_each_row_and_mixes_targets_alike():
    torch.manual_seed(0)
    rows, targets = mixmatch.mix_up(Embedded(torch.eye(50)), torch.eye(50), alpha=0.75)
    assert 0.5 <= targets.diag().min() < 0.6
    close(targets.sum(1), 1)
    close(rows.values, targets)


def test_sharpening_is_a_power():
    guesses = torch.tensor([[0.2, 0.8, 0.0]])
    close(losses.sharpened(guesses, 1), guesses)
    close(losses.sharpened(guesses, 0.5), [[1 / 17, 16 / 17, 0]])


def test_alignment_is_the_identity_at_the_prior():
    guesses, prior = torch.tensor([[0.5, 0.5]]), torch.tensor([0.2, 0.8])
    close(losses.aligned(guesses, prior, prior), guesses)
    close(losses.aligned(guesses, prior, torch.tensor([0.5, 0.5])), [[0.2, 0.8]])


def test_ict_with_no_mixing_is_the_mean_teachers_term(monkeypatch):
    monkeypatch.setattr(ict, "mixing_shares", lambda alpha, count, like: torch.ones(count))
    method, found = learner(methods.ICT(weight=1.0, ramp_up=0, **NO_NOISE), warm=30)
    step = found.next_step()
    student, teacher = (net(step.unlabeled).softmax(1) for net in (step.network, step.teacher))
    term = method.loss(step)["consistency"]
    assert term > 0
    close(term / (student - teacher).square().mean(), 1, 1e-3)


@pytest.mark.parametrize("classify_turned", [False, True])
def test_a_zeroed_rotation_head_gives_log_four(classify_turned):
    method, found = learner(methods.S4L(classify_turned=classify_turned, weight=1.0), "image")
    for weight in found.memory.turns.parameters():
        weight.data.zero_()
    close(method.loss(found.next_step())["rotation"], math.log(4))


def test_a_teacher_labels_the_same_each_time():
    source, method = (
        trainer("image"),
        methods.Supervised(steps=3, dropout=0.5, stochastic_depth=0.5),
    )
    teacher = method.train(source)
    np.testing.assert_array_equal(source.predict_proba(teacher), source.predict_proba(teacher))


def test_noisy_students_classes_end_equal_in_size():
    first = np.array([0.9, 0.8, 0.7, 0.65, 0.6, 0.1, 0.5])
    guesses = np.c_[first, 1 - first, np.zeros(7)]
    chosen = methods.NoisyStudent(threshold=0.55, soft=False).select(guesses)
    assert chosen.rows.tolist() == [0, 1, 2, 5, 5, 5]
    np.testing.assert_array_equal(chosen.targets[[0, 5]], [[1, 0, 0], [0, 1, 0]])
    assert sorted(methods.NoisyStudent(threshold=0.55, balance=False).select(guesses).rows) == [
        *range(6)
    ]
    with pytest.raises(FewLabelError, match=r"highest is 0\.90"):
        methods.NoisyStudent(threshold=0.95).select(guesses)


def test_a_quiet_copy_of_the_teacher_has_nothing_to_learn():
    source = trainer()
    teacher = methods.Supervised(steps=20).train(source)
    method = methods.NoisyStudent(augment=False, soft=True, threshold=0.0, **NO_NOISE)
    found = source.initial_state(
        method, "", pseudo_labels=method.select(source.predict_proba(teacher))
    )
    found.data.network.load_state_dict(teacher.networks[0].state_dict())
    found.objective.loss(found.next_step())["pseudo-label"].backward()
    assert max(weight.grad.abs().max() for weight in found.data.network.parameters()) < 1e-5


def test_a_noisy_student_may_not_be_smaller_than_its_teacher():
    with pytest.raises(FewLabelError, match="at least as large"):
        methods.NoisyStudent(teacher_network="mlp-3-256").check_network(trainer())
