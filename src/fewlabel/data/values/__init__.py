"""Cells to numbers, dates, texts and pictures, as people write them."""
