"""What each type of event does to a shard. A handler that raises `Refused` has changed nothing."""
