"""Several labels a row: their `forms` in a cell, and their `table` from `files` or `python`."""
