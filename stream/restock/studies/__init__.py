"""Runs of the engine over history."""
