"""Small made-up problems."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs, make_moons

TOPICS = {
    "billing": "invoice refund charge payment card receipt overcharged subscription price",
    "login": "password account locked sign username reset access verification email",
    "shipping": "parcel delivery courier tracking late package address warehouse arrived",
}


def hide(truth, per_class, seed=0):
    """-1 in place of all but `per_class` labels of each class."""
    rng, labels = np.random.default_rng(seed), np.full(len(truth), -1)
    for value in np.unique(truth):
        kept = rng.permutation(np.flatnonzero(truth == value))[:per_class]
        labels[kept] = value
    return labels


def moons(rows=600, seed=0):
    return make_moons(rows, noise=0.06, random_state=seed)


def blobs(rows=300, classes=3, spread=1.0, width=6, seed=0):
    return make_blobs(
        rows, n_features=width, centers=classes, cluster_std=spread, random_state=seed
    )


def tickets(rows=150, per_class=4, seed=0):
    """A frame with most of `label` blank, and the true labels."""
    rng, names = np.random.default_rng(seed), list(TOPICS)
    truth = np.arange(rows) % len(names)
    texts = [
        "please help with my " + " ".join(rng.choice(TOPICS[names[topic]].split(), 5))
        for topic in truth
    ]
    labels = [names[label] if label >= 0 else None for label in hide(truth, per_class)]
    return pd.DataFrame({"text": texts, "label": labels}), np.array(names)[truth]


def stripes(rows=60, seed=0):
    """Noisy pictures of horizontal (0) and vertical (1) stripes."""
    rng, truth = np.random.default_rng(seed), np.arange(rows) % 2
    pattern = np.tile((np.arange(32) // 8 % 2 * 150)[:, None], (1, 32))
    images = [(pattern.T if kind else pattern) + rng.integers(0, 100, (32, 32)) for kind in truth]
    return np.array(images, dtype=np.uint8), truth


def orders(rows=200, seed=0):
    """A table with every role of column, and its true labels."""
    rng, truth = np.random.default_rng(seed), np.arange(rows) % 2
    frame = pd.DataFrame(
        {
            "amount": (50 + 40 * truth + 8 * rng.normal(size=rows)).round(2),
            "channel": np.where(rng.random(rows) < 0.1 + 0.8 * truth, "web", "store"),
            "city": [f"Town {name}" for name in rng.integers(70, size=rows)],
            "placed": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(90, size=rows) + 100 * truth, unit="D"),
        }
    )
    frame.loc[rng.random(rows) < 0.1, "amount"] = np.nan
    return frame, truth


def own_network_case():
    """As a stored case, for the model in stored/ that needs the user's torch module to open."""
    import torch

    from fewlabel.methods import VAT

    rows, labels, _ = stored_cases()["array"]
    method = VAT(steps=60, batch_size=4, unlabeled_batch_size=4, learning_rate=0.05)
    return 10 * rows + 3, labels, {"method": method, "network": torch.nn.Linear(5, 2)}


def stored_cases(models=None):
    """The rows, labels and options behind the models in stored/. The rows must never change."""
    from fewlabel.methods import VAT, Auto, NoisySelfTraining, Prompt

    bert, masked, vision, writer = models or [None] * 4

    truth = np.arange(12) % 2
    labels = np.where(np.arange(12) < 8, truth, -1)
    texts = [f"{'ab' if kind else 'cd'} {'xyz'[row % 3]}" for row, kind in enumerate(truth)]
    waves = np.sin(np.arange(12 * 64).reshape(12, 8, 8) * (1 + truth[:, None, None]))
    pictures = (128 + 100 * waves).astype(np.uint8)
    table = pd.DataFrame(
        {
            "amount": waves[:, 0, 1].round(2) + truth,
            "channel": np.array(["web", "store", "web"])[np.arange(12) % 3],
            "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(12) ** 2, unit="D"),
        }
    )
    brief = VAT(steps=10, batch_size=4, unlabeled_batch_size=4)
    return {
        "text": (texts, labels, {"method": "linear", "encoder": "tfidf"}),
        "image": (pictures, labels, {"method": "linear", "encoder": "pixels"}),
        "table": (table, labels, {}),
        "mlp": (table, labels, {"method": brief, "network": "mlp-1-4"}),
        "convnet": (pictures[:8], labels[:8], {"method": brief}),
        "lstm": (texts, labels, {"method": brief, "network": "lstm-4-4"}),
        "array": (waves.reshape(12, -1)[:, :5], labels, {"method": "poisson"}),
        "pairs": (
            list(zip(texts, texts[::-1], strict=True)),
            labels,
            {"method": "svm", "encoder": "tfidf"},
        ),
        "tuned": (
            texts,
            labels,
            {"method": Auto("linear,cluster", tune_below=1.01), "encoder": bert},
        ),
        "vision": (pictures, labels, {"method": "linear", "encoder": vision}),
        "prompt": (texts, labels, {"method": Prompt(steps=3, words="a,b"), "network": masked}),
        "writer": (
            [" ".join(text.replace(" ", "")) for text in texts],
            [str(label) if label >= 0 else None for label in labels],
            {
                "method": NoisySelfTraining(rounds=0, steps=40, learning_rate=0.01),
                "network": writer,
            },
        ),
    } | _cases_since_format_2(texts, labels)


def _cases_since_format_2(texts, labels):
    tags = [[word for word in ("ab", "x") if word in text] for text in texts[:8]] + [None] * 4
    row = np.arange(60)
    kind = (row % 3 == 0).astype(int)
    kinds = np.where(row < 24, kind, -1)
    spelled = pd.DataFrame(
        {
            "rate": [f"{40 * k + n * 7 % 50}.5%" for n, k in enumerate(kind)],
            "price": [f"1.{n * 37 % 900 + 100},50 €" for n in row],
            "placed": [
                f"{n * 5 % 28 + 1:02}/{n * 7 % 6 + 3 * k + 1:02}/2024" for n, k in enumerate(kind)
            ],
            "city": [f"{'North' if k else 'South'} {n * 7 % 23}" for n, k in enumerate(kind)],
        }
    )
    vectors = np.sin(np.outer(row + 1, np.arange(32))) + np.outer(kind, np.cos(np.arange(32)))
    vectors[:, 0] = kinds >= 0  # a trace of the labeling, which a model ignores
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return {
        "student": (texts, labels, {"encoder": "tfidf"}),
        "tags": (texts, tags, {"encoder": "tfidf"}),
        "spelled": (spelled, kinds, {"metric": "f1"}),
        "embeddings": (vectors, kinds, {}),
    }


def tagged_tickets(rows=200, labeled=40, seed=0):
    """Tickets about any number of topics: a frame whose `label` is mostly None, and the truth."""
    rng = np.random.default_rng(seed)
    truth = [[name for name in TOPICS if rng.random() < 0.4] for _ in range(rows)]
    filler = "hello please today thanks again team dear kindly"
    texts = [
        " ".join(
            w for words in (filler, *map(TOPICS.get, names)) for w in rng.choice(words.split(), 3)
        )
        for names in truth
    ]
    labels = truth[:labeled] + [None] * (rows - labeled)
    return pd.DataFrame({"text": texts, "label": labels}), truth


def quadrants(rows=300, labeled=60, labels=3, seed=0):
    """Points whose label i says that column i is positive: X, y with NaN, and the truth."""
    X = np.random.default_rng(seed).uniform(-1, 1, (rows, labels + 1))
    truth = (X[:, :labels] > 0).astype(int)
    return X, np.where(np.arange(rows)[:, None] < labeled, truth, np.nan), truth
