"""The fit for several labels a row. Start at `pipeline.py`."""
