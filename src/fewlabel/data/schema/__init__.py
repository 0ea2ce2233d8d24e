"""What a sheet's columns mean, and which of them to learn from."""
