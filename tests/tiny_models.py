"""Writes Hugging Face models with random weights into a folder."""

import string

WIDTHS = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
}


def _save_shaken(head, config, folder):
    """Fresh models have zero biases and unit norms, which would hide a swapped or lost one."""
    import torch

    torch.manual_seed(0)
    model = getattr(head, "from_config", head)(config)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)


def tiny_text(folder, architecture="bert", head="AutoModel"):
    """Each letter is a token."""
    import transformers

    letters = list(string.ascii_lowercase)
    tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *letters]
    tokens += [f"##{letter}" for letter in letters]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    extra = {"distilbert": {"hidden_dim": 64}, "electra": {"embedding_size": 16}}
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokens),
        max_position_embeddings=200,
        pad_token_id=1,
        **WIDTHS,
        **extra.get(architecture, {}),
        id2label=dict(enumerate(["contradiction", "ENTAILMENT", "neutral"]))
        if "Sequence" in head
        else None,
    )
    _save_shaken(getattr(transformers, head), config, folder)
    return folder


def tiny_writer(folder, architecture="t5"):
    """An untrained t5 or bart. A digit or letter is a word."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    tokens = ["<pad>", "</s>", "<unk>", *string.digits, *string.ascii_lowercase]
    words = Tokenizer(models.WordLevel({t: i for i, t in enumerate(tokens)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    ).save_pretrained(folder)
    sizes = {"d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4}
    if architecture == "bart":
        sizes = {"layers": 1, "attention_heads": 4, "ffn_dim": 64}
        sizes = {f"{side}coder_{k}": v for side in ("en", "de") for k, v in sizes.items()}
        sizes |= {"max_position_embeddings": 128, "init_std": 0.2, "forced_eos_token_id": 1}
    marks = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
    config = transformers.AutoConfig.for_model(
        architecture, vocab_size=len(tokens), d_model=32, **marks, **sizes
    )
    torch.manual_seed(0)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def _save_letter_tokenizer(folder):
    import transformers
    from tokenizers import Tokenizer, models, processors

    tokens = ["<pad>", "</s>", "<unk>", " ", *string.ascii_lowercase]
    letters = Tokenizer(models.BPE({t: i for i, t in enumerate(tokens)}, [], unk_token="<unk>"))
    letters.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=letters, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    ).save_pretrained(folder)


def tiny_image(folder, architecture="dinov2", head="AutoModel"):
    """For 32 pixels a side."""
    import transformers

    tower = {**WIDTHS, "image_size": 32, "patch_size": 8}
    text = {**WIDTHS, "vocab_size": 30, "max_position_embeddings": 32, "eos_token_id": 1}
    towers = {"vision_config": tower, "text_config": text | {"bos_token_id": 2, "pad_token_id": 0}}
    settings = {
        "clip": towers,
        "siglip": towers,
        "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    }.get(architecture, tower)
    config = transformers.AutoConfig.for_model(architecture, **settings)
    _save_shaken(getattr(transformers, head), config, folder)
    if settings is towers:
        _save_letter_tokenizer(folder)
    (folder / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32},'
        '"resample": 2, "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}'
    )
    return folder
