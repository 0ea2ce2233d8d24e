"""Labels and classes, and the files in which people add or check them."""
