"""The settings that every trained method shares."""

from dataclasses import dataclass
from typing import Any

from fewlabel.core.settings import setting
from fewlabel.nn.training.schedules import SCHEDULES


@dataclass(kw_only=True)
class TrainSettings:
    """The settings of the training loop, the network and the augmentation.

    `defaults.with_defaults` derives those left at None from the network and the data.
    """

    steps: Any = setting(None, "training steps", 1, kind=int)
    batch_size: Any = setting(None, "labeled rows in a step", 2, 2**16, kind=int)
    unlabeled_batch_size: Any = setting(None, "unlabeled rows in a step", 2, 2**16, kind=int)
    optimizer: str = setting("adamw", "sgd has Nesterov momentum", choices=("adamw", "sgd"))
    learning_rate: Any = setting(None, "peak learning rate", kind=float, tuned=4)
    schedule: str = setting("cosine", "learning rate schedule", choices=tuple(SCHEDULES))
    weight_decay: Any = setting(None, "L2 decay; not of biases or norms", kind=float, tuned=10)
    clip: float = setting(5.0, "largest norm of the gradient; 0 for no limit")
    ema: Any = setting(
        None, "decay of the weight average that predicts; 0 for none", 0, 1, kind=float
    )
    precision: Any = setting(None, "precision of matrix products", choices=("float32", "bfloat16"))
    capture: bool = setting(False, "GPU: replay each step as one CUDA graph; not for texts")
    compile: Any = setting(
        None, "pictures: torch.compile; by default for long captured runs", kind=bool
    )
    target_pass: str = setting(
        "joint",
        "whether a weak target shares the others' batch statistics; separate is faster",
        choices=("joint", "separate"),
    )
    dropout: Any = setting(None, "dropout rate", 0, 0.95, kind=float, tuned=3)
    stochastic_depth: float = setting(0.0, "chance to skip the last residual block", 0, 0.95)
    labeled_view: str = setting(
        "weak", "how labeled rows are augmented", choices=("weak", "strong")
    )
    shift: float = setting(0.07, "pictures: largest shift, as a share of the side", 0, 0.5)
    flip: bool = setting(False, "pictures: mirror at random; not for digits or letters")
    whiten: bool = setting(False, "pictures: ZCA whitening")
    zca: str = setting(
        "damped",
        "whitening: damped also normalizes contrast; full leaves a variance near 1",
        choices=("damped", "full"),
    )
    word_dropout: float = setting(0.1, "text: share of words dropped", 0, 0.95)
    noise: Any = setting(None, "standard deviation of Gaussian input noise", kind=float)
    strength: float = setting(1.0, "scales the strong view; 0 leaves the weak one", 0, 1)
    weak: Any = setting(None, "your function of a batch, in place of the weak view", kind=object)
    strong: Any = setting(None, "your function, in place of what the strong view adds", kind=object)
    vocabulary: Any = setting(None, "lstm: how many of the commonest words it knows", 1, kind=int)
    word_vectors: Any = setting(None, "lstm: a text file of word vectors to start from", kind=str)
    pretrain_steps: int = setting(0, "pretraining steps; lstm is pretrained as a language model")
    holdout: Any = setting(None, "hold out a fifth of the labels for the verdict", kind=bool)
