"""Open orders, open triggers and the ordering policy."""
