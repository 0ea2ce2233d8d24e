"""Files and folders to sheets of cells, and rows back to files."""
