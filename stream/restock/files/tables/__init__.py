"""From cells to fields: which column holds what, and how its numbers and dates are written."""
