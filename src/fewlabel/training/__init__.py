"""The one loop that trains every network, with its schedules, averaging and checkpoints."""
