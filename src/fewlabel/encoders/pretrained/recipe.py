"""What sentence-transformers does around a model's transformer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fewlabel.core.stored import stored
from fewlabel.encoders.pretrained.files import modules, read_settings, transformer_folder

OWN_MODULES = "modules"  # for a pooling that only sentence-transformers itself can run

MIXED = "mixed"  # for a weighted sum of several poolings, which `Mixture` lists

_POOLING_FLAGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}


class Mixture:
    """What a mixed pooling adds to the mean of the last layer. These numbers are of the format.

    That mean is trained to give a text's topic. A lower layer keeps more of what kind of text it
    is, and its opening words say most of that.
    """

    INNER_LAYER, OPENING_TOKENS = -3, 16
    # The weights of the inner layer's mean, its opening's mean, and the last layer's first token.
    INNER, OPENING, FIRST = 1.0, 1.3, 0.7


@stored("text-recipe")
@dataclass(frozen=True)
class Recipe:
    """The settings that decide a text's vector, besides the weights and the tokenizer."""

    pooling: str = "mean"  # or "cls", MIXED or OWN_MODULES
    normalize: bool = False
    prompt: str = ""
    lower_case: bool = False

    @classmethod
    def read(cls, folder: Path) -> Self:
        listed = modules(folder)
        if not listed:
            return cls()
        overall = read_settings(folder / "config_sentence_transformers.json")
        transformer = read_settings(transformer_folder(folder) / "sentence_bert_config.json")
        prompt = (overall.get("prompts") or {}).get(overall.get("default_prompt_name")) or ""
        kinds, pooling = [kind for kind, _ in listed], OWN_MODULES
        if (
            kinds in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
            and listed[0][1] == folder
            and not overall.get("truncate_dim")
        ):
            pooling = _plain_pooling(listed[1][1], prompt)
        return cls(pooling, "Normalize" in kinds, prompt, bool(transformer.get("do_lower_case")))

    def prompted(self, texts: list[str]) -> list[str]:
        """The texts as the tokenizer gets them."""
        prompted = [self.prompt + text for text in texts]
        return [text.lower() for text in prompted] if self.lower_case else prompted


def _plain_pooling(folder: Path, prompt: str) -> str:
    settings = read_settings(folder / "config.json")
    flags = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on]
    mode = settings.get("pooling_mode") or (len(flags) == 1 and _POOLING_FLAGS.get(flags[0]))
    skips_prompt = prompt and not settings.get("include_prompt", True)
    return str(mode) if mode in ("cls", "mean") and not skips_prompt else OWN_MODULES
