"""Fitting a whole model, and saving and loading it."""
