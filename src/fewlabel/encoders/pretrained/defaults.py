"""The encoders used when none is named. `benchmarks/encoding.py defaults` compares them."""

from collections.abc import Sequence

from fewlabel.encoders.pretrained.long_texts import WholeText

ENGLISH_TEXT_MODEL = "intfloat/e5-small-v2:128"
# At full effort, the first stands in for it, and the second joins if the labels show a gain.
LARGER_TEXT_MODEL = "intfloat/e5-base-v2:128"
SECOND_TEXT_MODEL = "sentence-transformers/all-mpnet-base-v2:128"
MULTILINGUAL_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2:128"
DEFAULT_IMAGE_MODEL = "facebook/dinov2-small:168"
PICTURE_AND_TEXT_MODEL = "google/siglip2-base-patch16-224:160"

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 300
# The English model is better on English, so a few foreign rows do not outweigh it.
_FOREIGN_SHARE = 0.25
# A name or a short phrase fits some other language a little better by chance.
_CLEAR_LEAD = 10.0


def default_text_model(texts: Sequence[str], whole: WholeText | None = None) -> str:
    """Name the English model, or the multilingual one if many of the texts are not English.

    Their boilerplate does not count, if `whole` knows it.
    """
    written = [text for text in texts if text and not text.isspace()]
    count = min(len(written), _SAMPLE_ROWS)
    sample = [written[index * len(written) // count] for index in range(count)]
    sample = whole.read(sample) if whole else sample
    foreign = sum(_is_foreign(text[:_SAMPLE_CHARACTERS]) for text in sample)
    return MULTILINGUAL_TEXT_MODEL if foreign > _FOREIGN_SHARE * count else ENGLISH_TEXT_MODEL


def _is_foreign(text: str) -> bool:
    # Foreign names can outweigh the English around them, so the other words must agree.
    plain = " ".join(word for word in text.split() if not word.istitle())
    return _lead_over_english(text) > _CLEAR_LEAD and _lead_over_english(plain or text) > 0


def _lead_over_english(text: str) -> float:
    import py3langid

    log_likelihoods = dict(py3langid.rank(text.lower().encode(errors="replace")))
    return float(max(log_likelihoods.values()) - log_likelihoods["en"])
