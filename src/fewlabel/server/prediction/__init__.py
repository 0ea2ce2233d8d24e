"""The HTTP API that labels new rows."""
