"""Plays ordering policies against a simulated supplier, on the demand in a history."""
