"""Methods that are a loss in the training loop."""
