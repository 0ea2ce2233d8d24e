"""The encoders used when none is named. `benchmarks/encoding.py defaults` compares them."""

from collections.abc import Sequence

ENGLISH_TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2:128"
MULTILINGUAL_TEXT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2:128"
DEFAULT_IMAGE_MODEL = "facebook/dinov2-small:168"

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 300
# The English model is faster and better on English, so a few foreign rows do not outweigh it.
_FOREIGN_SHARE = 0.25
# A name or a short phrase fits some other language a little better by chance.
_CLEAR_LEAD = 10.0


def default_text_model(texts: Sequence[str]) -> str:
    """Name the English model, or the multilingual one if many of the texts are not English."""
    import py3langid

    written = [text for text in texts if text and not text.isspace()]
    count = min(len(written), _SAMPLE_ROWS)
    foreign = 0
    for index in range(count):
        text = written[index * len(written) // count][:_SAMPLE_CHARACTERS]
        log_likelihoods = dict(py3langid.rank(text.lower().encode(errors="replace")))
        foreign += max(log_likelihoods.values()) - log_likelihoods["en"] > _CLEAR_LEAD
    return MULTILINGUAL_TEXT_MODEL if foreign > _FOREIGN_SHARE * count else ENGLISH_TEXT_MODEL
