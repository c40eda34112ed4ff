"""A streaming inventory engine: sales in, reorder decisions out."""
