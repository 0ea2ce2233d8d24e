"""Weak and strong views of a whole batch, made on its device with torch's random numbers."""
