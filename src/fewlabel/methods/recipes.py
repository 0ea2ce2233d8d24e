"""Named sets of settings: the papers' own, and `quick`.

All but `imdb`, `imagenet` and `quick` are for CIFAR-10. The manual lists where they differ from the
authors' code.
"""

from typing import Any

from fewlabel.core.errors import FewLabelError

_PLAIN = {"holdout": False, "precision": "float32", "clip": 0.0, "weight_decay": 0.0, "ema": 0.0}
_WHITENED = _PLAIN | {"whiten": True, "flip": True, "shift": 2 / 32, "zca": "full"}

_OLIVER = _WHITENED | {"steps": 500_000, "batch_size": 50, "unlabeled_batch_size": 50}
_OLIVER |= {"zca": "damped"}
_OLIVER |= {"schedule": "late-drop", "noise": 0.15, "dropout": 0.0, "learning_rate": 3e-3}
_OLIVER_VAT = _OLIVER | {"weight": 0.3, "epsilon": 6.0, "ramp_up": 0.4, "reverse_kl": True}
_OLIVER_SLOW = _OLIVER | {"learning_rate": 3e-4, "ramp_up": 0.4}

# These papers draw 100 rows from all 50,000, of which 4,000 have a label.
_LAINE = _WHITENED | {"steps": 150_000, "batch_size": 8, "unlabeled_batch_size": 92}
_LAINE |= {"schedule": "ramps", "noise": 0.15, "dropout": 0.5, "learning_rate": 3e-3}
_LAINE |= {"ramp_up": 80 / 300}

_MIYATO = _WHITENED | {"steps": 200_000, "batch_size": 32, "unlabeled_batch_size": 128}
_MIYATO |= {"schedule": "late-linear", "learning_rate": 1e-3, "dropout": 0.5}
_MIYATO |= {"epsilon": 8.0, "weight": 1.0, "ramp_up": 0.0}
_IMDB = _PLAIN | {"steps": 15_000, "batch_size": 64, "unlabeled_batch_size": 64, "clip": 1.0}
_IMDB |= {"learning_rate": 5e-4, "word_dropout": 0.0, "pretrain_steps": 100_000, "epsilon": 5.0}
_IMDB |= {"noise": 0.0, "vocabulary": 100_000}

_MATCH = _PLAIN | {"steps": 2**20, "batch_size": 64, "flip": True, "shift": 4 / 32}
_MATCH |= {"ema": 0.999, "dropout": 0.0, "strength": 1.0}
_MIX = _MATCH | {"unlabeled_batch_size": 64, "schedule": "constant", "learning_rate": 2e-3}
_MIX |= {"weight_decay": 0.02, "alpha": 0.75, "temperature": 0.5, "ramp_up": 1 / 64}
_FIX = _MATCH | {"unlabeled_batch_size": 448, "optimizer": "sgd", "schedule": "partial-cosine"}
_FIX |= {"learning_rate": 0.03, "weight_decay": 5e-4, "weight": 1.0, "ramp_up": 0.0}

_ICT = _WHITENED | {"steps": 180_000, "batch_size": 100, "unlabeled_batch_size": 100, "ema": 0.999}
_ICT |= {"optimizer": "sgd", "learning_rate": 0.1, "dropout": 0.0, "alpha": 1.0}
_ICT |= {"weight_decay": 1e-4}
_IMAGENET = {"holdout": False, "flip": True, "strength": 1.0}

# For photographs under a time limit, which cuts the steps. The device decides the batch sizes.
_QUICK = {"steps": 200_000, "optimizer": "sgd", "target_pass": "separate", "dropout": 0.0}
_QUICK |= {"flip": True, "shift": 4 / 32, "holdout": False}
_QUICK_METHODS = ["supervised", "pi-model", "mean-teacher", "vat", "vat-entmin", "uda"]
_QUICK_METHODS += ["fixmatch", "flexmatch", "freematch", "softmatch"]

RECIPES: dict[str, dict[str, dict[str, Any]]] = {
    "supervised": {"oliver": _OLIVER},
    "snapshots": {
        "paper": _PLAIN
        | {"steps": 156_250, "batch_size": 64, "optimizer": "sgd", "learning_rate": 0.2}
        | {"cycles": 5, "flip": True, "shift": 4 / 32, "weight_decay": 1e-4, "dropout": 0.0}
    },
    "adversarial": {
        "pgd": {"attack": "pgd", "epsilon": 8 / 255, "attack_steps": 10, "clean_share": 0.0},
        "imdb": _IMDB | {"attack": "l2"},
    },
    "vat": {
        "paper": _MIYATO,
        "oliver": _OLIVER_VAT,
        "imdb": _IMDB | {"xi": 0.1, "weight": 1.0, "ramp_up": 0.0, "oriented": False},
    },
    "vat-entmin": {
        "paper": _MIYATO | {"entropy_weight": 1.0},
        "oliver": _OLIVER_VAT | {"entropy_weight": 0.1},
    },
    "pi-model": {
        "paper": _LAINE | {"weight": 100.0},
        "oliver": _OLIVER_SLOW | {"weight": 20.0, "stop_gradient": True},
    },
    "temporal-ensembling": {"paper": _LAINE | {"weight": 30.0, "momentum": 0.6}},
    "mean-teacher": {
        "paper": _LAINE | {"weight": 100.0, "ema": 0.999, "zca": "damped"},
        "oliver": _OLIVER_SLOW | {"weight": 8.0, "ema": 0.95, "learning_rate": 4e-4},
    },
    "pseudo-label": {"oliver": _OLIVER_SLOW | {"weight": 1.0, "threshold": 0.95}},
    "uda": {
        "paper": _FIX
        | {"steps": 500_000, "ema": 0.9999, "temperature": 0.4, "threshold": 0.8, "tsa": "none"}
        | {"align": False}
    },
    "fixmatch": {"paper": _FIX | {"threshold": 0.95, "align": False}},
    "flexmatch": {"paper": _FIX | {"threshold": 0.95, "align": False}},
    "freematch": {"paper": _FIX | {"momentum": 0.999, "fairness": 0.001}},
    "softmatch": {"paper": _FIX | {"momentum": 0.999}},
    "mixmatch": {"paper": _MIX | {"weight": 75.0}},
    "remixmatch": {"paper": _MIX | {"weight": 1.5, "views": 8, "labeled_view": "strong"}},
    "ict": {"paper": _ICT | {"weight": 100.0, "ramp_up": 0.25}},
    "s4l": {"imagenet": _IMAGENET | {"classify_turned": True, "weight": 1.0, "ramp_up": 0.0}},
    "noisy-student": {
        "imagenet": _IMAGENET
        | {"rounds": 3, "threshold": 0.3, "student_dropout": 0.5, "student_stochastic_depth": 0.2}
        | {"soft": True, "labeled_view": "strong"}
    },
}
RECIPES |= {name: RECIPES[name] | {"quick": _QUICK} for name in _QUICK_METHODS}


def recipe_settings(method: str, recipe: str) -> dict[str, Any]:
    """The settings that a recipe gives to a method."""
    recipes = RECIPES.get(method, {})
    if recipe not in recipes:
        known = f"Choose from {', '.join(recipes)}." if recipes else "It has none."
        raise FewLabelError(f"The method {method} has no recipe {recipe!r}. {known}")
    return recipes[recipe]
