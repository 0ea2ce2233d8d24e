import pytest
import torch
from learners import close, learner

from fewlabel.methods import VAT, Adversarial, VATEntMin
from fewlabel.nn.networks.base import Embedded
from fewlabel.nn.training.perturbations import fgsm, l2_attack, most_sensitive, pgd, unit


def linear(weights):
    return lambda view: view.values @ weights.T


def test_fgsm_cuts_a_linear_margin_by_epsilon_times_the_l1_norm():
    torch.manual_seed(0)
    weights, rows, labels = (
        torch.randn(2, 7).double(),
        torch.randn(9, 7).double(),
        torch.arange(9) % 2,
    )
    direction, epsilon = weights[1] - weights[0], torch.tensor(0.3)
    sign = 2 * labels - 1
    arguments = (linear(weights), Embedded(rows), labels, epsilon)
    close(sign * (fgsm(*arguments, None) @ direction), -epsilon * direction.abs().sum())
    close(pgd(*arguments, None, steps=20), fgsm(*arguments, None))
    close(sign * (l2_attack(*arguments) @ direction), -epsilon * direction.norm())


@pytest.mark.parametrize("attack", ["fgsm", "pgd"])
def test_attacks_stay_in_the_box_and_among_valid_pixels(attack):
    method, found = learner(Adversarial(attack=attack, epsilon=0.1), "image")
    step = found.next_step()
    view = step.labeled_view()
    change = method.change(step, view)
    close(change.abs().max(), 0.1)
    assert (view.values + change).min() == 0
    assert (view.values + change).max() <= 1
    assert all(weight.grad is None for weight in step.network.parameters())


def test_unit_survives_tiny_and_zero_rows():
    rows = torch.tensor([[3e-30, 4e-30], [0, 0], [3e30, 4e30]])
    close(unit(rows), [[0.6, 0.8], [0, 0], [0.6, 0.8]])


def test_vat_finds_the_top_eigenvector_of_the_fisher_matrix():
    torch.manual_seed(0)
    weights, rows = torch.randn(4, 6).double(), torch.randn(5, 6).double() / 4
    guesses = (rows @ weights.T).softmax(1)
    start, xi = torch.randn_like(rows), torch.tensor(1e-6)
    found = most_sensitive(linear(weights), Embedded(rows), guesses, start, xi, 300)
    for direction, p in zip(found, guesses, strict=True):
        fisher = weights.T @ (p.diag() - p.outer(p)) @ weights
        close((direction @ torch.linalg.eigh(fisher).eigenvectors[:, -1]).abs(), 1, 1e-4)


def test_an_oriented_direction_leads_away_from_the_predicted_class():
    torch.manual_seed(0)
    weights, rows, start = (torch.randn(count, 7).double() for count in (2, 40, 40))
    probs = (rows @ weights.T).softmax(1)
    toward_predicted = weights[probs.argmax(1)] - weights[probs.argmin(1)]
    arguments = (linear(weights), Embedded(rows), probs, start, torch.tensor(1e-3), 1)
    assert 10 < ((most_sensitive(*arguments) * toward_predicted).sum(1) < 0).sum() < 30
    close(most_sensitive(*arguments, oriented=True), -unit(toward_predicted))


def test_vat_with_no_radius_has_no_loss_even_under_dropout():
    method, found = learner(VAT(epsilon=0.0, dropout=0.5), "image")
    close(method.smoothness(found.next_step())[0], 0)


@pytest.mark.parametrize("kind", ["table", "image", "text"])
def test_vat_moves_each_row_by_epsilon_and_leaves_batch_statistics(kind, monkeypatch):
    method, found = learner(VAT(epsilon=0.7), kind, "wrn-10-1" if kind == "image" else None)
    step, views = found.next_step(), []
    classify = step.network.classify
    monkeypatch.setattr(step.network, "classify", lambda v: views.append(v) or classify(v))
    before = [buffer.clone() for buffer in step.network.buffers()]
    assert method.smoothness(step)[0] > 0
    change = views[-1].values - views[0].values
    close(change.flatten(1).norm(dim=1), 0.7, 1e-4)
    assert all(map(torch.equal, before, step.network.buffers()))
    assert all(weight.grad is None for weight in step.network.parameters())
    if kind == "text":
        assert len(set(views[0].lengths.tolist())) > 1
        for row, length in zip(change, views[0].lengths, strict=True):
            assert not row[length - 1 :].any()


@pytest.mark.parametrize("recipe", ["paper", "oliver"])
def test_olivers_vat_takes_the_divergence_the_other_way(recipe):
    method, found = learner(VAT.from_recipe(recipe, whiten=False), warm=3)
    step, passes = found.next_step(), []
    step.network.head.register_forward_hook(lambda _, inputs, logits: passes.append(logits))
    smoothness, _ = method.smoothness(step)
    pair = [torch.distributions.Categorical(logits=logits) for logits in (passes[0], passes[-1])]
    forward, reverse = (torch.distributions.kl_divergence(*p).mean() for p in (pair, pair[::-1]))
    close(smoothness, reverse if recipe == "oliver" else forward, 1e-6)
    assert abs(forward - reverse) > 1e-5


def test_the_derived_radius_follows_the_gap_between_classes():
    _, found = learner(Adversarial(radius=0.5))
    rows, labels = found.data.rows[:12], found.data.labels
    gaps = [
        min((row - other).norm() for other in rows[labels != label])
        for row, label in zip(rows, labels, strict=True)
    ]
    close(found.memory.epsilon, 0.5 * torch.stack(gaps).median(), 1e-4)


def test_vats_radius_follows_the_distance_between_neighbors():
    _, found = learner(VAT(radius=0.5))
    distances = torch.cdist(found.data.rows, found.data.rows).fill_diagonal_(torch.inf)
    close(found.memory.epsilon, 0.5 * distances.amin(1).median(), 1e-4)


def test_the_entropy_of_vat_entmin_is_not_detached():
    method, found = learner(VATEntMin(ramp_up=0, entropy_weight=1.0, dropout=0.0, noise=0.0))
    step = found.next_step()
    term = method.loss(step)["entropy"]
    close(
        term, torch.distributions.Categorical(logits=step.network(step.unlabeled)).entropy().mean()
    )
    assert term.requires_grad
