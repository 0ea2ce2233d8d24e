"""What methods on features are built from: rows, maps of them, graphs and scorers."""
