"""Fitted feature methods: functions from rows to a score for each class."""
