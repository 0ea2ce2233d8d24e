"""The run folder, and what works on one."""
