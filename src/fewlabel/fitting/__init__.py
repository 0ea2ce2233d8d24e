"""From a dataset to a model and its assessment. Start at `pipeline`."""
