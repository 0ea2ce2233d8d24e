"""Methods for texts, which bring in what pretrained language models know."""
