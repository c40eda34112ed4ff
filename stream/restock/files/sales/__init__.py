"""Sales exports: their layouts, which rows are demand, and the days that they cover."""
