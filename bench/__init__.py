"""Measurements against the project's accuracy, speed and memory targets."""
