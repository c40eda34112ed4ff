"""What a worker is told."""

from dataclasses import dataclass, field

from restock.bus.connection import Kafka
from restock.contract.settings import Settings


@dataclass(frozen=True)
class Config:
    kafka: Kafka
    redis_url: str = field(repr=False)
    settings: Settings
    partitions: int | None
    session_seconds: float
    """How long a dead worker keeps its shards."""
    snapshot_every: int
    """The most events that a restore should have to read again."""
    metrics_host: str
    metrics_port: int | None
