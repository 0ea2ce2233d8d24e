"""The sizes past which input is refused. docs/reference/input.md states them."""

MAX_COLUMNS = 20_000  # of a file or a DataFrame
MAX_CLASSES = 5_000
MAX_CELL_LENGTH = 10_000_000  # characters
MAX_PIXELS = 170_000_000  # Pillow refuses a little above this.
MAX_LINE_LENGTH = 30_000_000  # characters, in CSV and JSON Lines
