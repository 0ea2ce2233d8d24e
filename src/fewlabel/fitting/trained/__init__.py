"""The fit of a method that trains a network, beside its supervised baseline."""
