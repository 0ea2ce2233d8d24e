"""Folds, class shares, intervals and the verdict."""
