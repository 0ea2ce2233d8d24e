"""A run in memory, the folder that stores it, and the tasks that it can be for."""
