import numpy as np
import pytest
import torch
from samples import blobs, hide, orders, stripes, tickets
from sklearn.datasets import load_digits

from fewlabel import FewLabelClassifier, FewLabelError
from fewlabel.data import inputs_from_python
from fewlabel.methods import Snapshots, Supervised
from fewlabel.robustness.attacks import STEPS, accuracies, attack_facts
from fewlabel.robustness.targets import attack_target

BRIEF = Supervised(steps=60, batch_size=8, precision="float32")


def exposed(model, rows):
    return attack_target(model.model_, inputs_from_python(rows, model.model_.schema))


@pytest.mark.gpu
def test_a_network_on_pictures_is_attacked_on_its_own_device():
    rows, truth = stripes(20)
    model = FewLabelClassifier(BRIEF, network="convnet-small").fit(rows, truth).model_
    found = attack_facts([model], inputs_from_python(rows, model.schema), truth, 20)
    assert found["pgd"][0][0] == 1
    assert (
        accuracies(attack_target(model, inputs_from_python(rows, model.schema)), truth, 0.5)[1]
        < 0.5
    )


@pytest.mark.parametrize(("kind", "radius"), [("pictures", 0.06), ("table", 0.3)])
def test_fgsm_and_pgd_agree_with_arts(kind, radius):
    from art.attacks.evasion import FastGradientMethod, ProjectedGradientDescent

    digits = load_digits()
    rows = digits.images / 16 if kind == "pictures" else digits.data
    method = Supervised(steps=150, precision="float32")
    model = FewLabelClassifier(method).fit(rows[:300], digits.target[:300])
    rows, truth = rows[300:1100], digits.target[300:1100]
    theirs, given = model.to_art(), model.art_input(rows)
    np.testing.assert_allclose(np.exp(theirs.predict(given)), model.predict_proba(rows), atol=1e-4)
    steps = {"eps_step": radius / 4, "max_iter": STEPS, "num_random_init": 1, "verbose": False}
    attacks = [
        FastGradientMethod(theirs, eps=radius, batch_size=200),
        ProjectedGradientDescent(theirs, eps=radius, batch_size=200, **steps),
    ]
    np.random.seed(0)  # noqa: NPY002  ART draws its starts from it.
    expected = [
        (theirs.predict(a.generate(given, truth)).argmax(1) == truth).mean() for a in attacks
    ]
    assert accuracies(exposed(model, rows), truth, radius) == pytest.approx(expected, abs=0.01)
    assert 0.1 < expected[1] < model.score(rows, truth) - 0.1


def test_fgsm_is_the_worst_case_of_a_linear_model():
    rows, truth = blobs(200, classes=2, spread=6.0)
    module = torch.nn.Linear(6, 2)
    model = FewLabelClassifier(BRIEF, network=module).fit(rows, truth)
    (network,) = model.model_.encoders[0].networks
    weights, bias = (np.diff(p.detach().numpy(), axis=0)[0] for p in network.module.parameters())
    margins = (rows @ weights + bias) * (2 * truth - 1)
    expected = (margins > 0.4 * np.abs(weights) @ rows.std(axis=0)).mean()
    assert accuracies(exposed(model, rows), truth, 0.4) == pytest.approx([expected] * 2, abs=0.006)


CASES = {
    "table": (orders, lambda text, image: {}),
    "pixels": (stripes, lambda text, image: {"encoder": "pixels"}),
    "vision model": (stripes, lambda text, image: {"encoder": image("resnet")}),
    "two vision models": (
        stripes,
        lambda text, image: {"encoder": [image("resnet"), f"{image('resnet')}:24"]},
    ),
    "tfidf": (tickets, lambda text, image: {"encoder": "tfidf"}),
    "graph": (orders, lambda text, image: {"method": "label-spreading"}),
    "graph on tfidf": (
        tickets,
        lambda text, image: {"method": "label-spreading", "encoder": "tfidf"},
    ),
    "lstm": (tickets, lambda text, image: {"method": Snapshots(steps=60), "network": "lstm-8-8"}),
}


@pytest.mark.parametrize("case", CASES)
def test_any_model_is_exposed_as_it_predicts_and_an_attack_hurts(case, tiny_text, tiny_image):
    rows, truth = CASES[case][0](60)
    rows, truth = (
        rows["text"] if "text" in getattr(rows, "columns", ()) else rows,
        np.unique(truth, return_inverse=True)[1],
    )
    model = FewLabelClassifier(**CASES[case][1](tiny_text, tiny_image)).fit(rows, hide(truth, 8))
    found = exposed(model, rows)
    view, encode = found.batch(np.arange(60))
    np.testing.assert_array_equal(found.predict(encode, view), model.predict(rows))
    assert accuracies(found, truth, 0) == (model.score(rows, truth),) * 2
    assert accuracies(found, truth, 0.4 if found.bounds else 2)[1] < model.score(rows, truth) - 0.2


def test_art_is_refused_what_it_cannot_attack():
    frame, _ = tickets(30)
    with pytest.raises(FewLabelError, match="--robustness"):
        FewLabelClassifier("linear", encoder="tfidf").fit(frame["text"], frame["label"]).to_art()
