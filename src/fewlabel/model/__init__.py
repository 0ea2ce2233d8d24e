"""What is saved: a fitted model and all that its predictions need."""
