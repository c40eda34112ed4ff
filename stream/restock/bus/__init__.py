"""Kafka topics and the Redis cache."""
