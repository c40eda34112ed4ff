"""Beliefs about demand. Arrays in, arrays out, with a row per series."""
