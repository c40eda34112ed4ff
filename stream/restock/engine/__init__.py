"""One shard: pure and deterministic, with no I/O and no wall clock."""
