"""Grids of fits on a fully labeled set, and their summaries (Oliver et al., 2018)."""
