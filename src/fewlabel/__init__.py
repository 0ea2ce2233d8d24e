"""Semi-supervised classification of texts, images and tables, with an honest verdict."""

__version__ = "0.1.0"
