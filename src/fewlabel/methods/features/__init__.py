"""Methods on frozen features, one to a file."""
