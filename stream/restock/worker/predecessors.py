"""Removing from the group the workers that have died on this machine.

Kafka would wait out their sessions before it shared the shards again. A mistake here costs only a rebalance: a worker
that is alive after all joins again, and fencing keeps each shard to one writer meanwhile.
"""

import logging
import os
import socket

from aiokafka.errors import KafkaError
from aiokafka.protocol.group import LeaveGroupRequest

from restock.bus.connection import Kafka

log = logging.getLogger(__name__)
_THIS_MACHINE = f"restock@{socket.gethostname()}:"


def client_id() -> str:
    """What this worker is called in the group."""
    return f"{_THIS_MACHINE}{os.getpid()}"


async def remove_dead(kafka: Kafka) -> None:
    """Call it before joining the group."""
    group = kafka.names.workers_group
    try:
        async with kafka.admin() as admin:
            coordinator = await admin.find_coordinator(group)
            (described,) = await admin.describe_consumer_groups([group], coordinator)
            for member in described.to_object()["groups"][0]["members"]:
                if _is_dead(member["client_id"]):
                    log.info("removing %s from the group, as its process has ended", member["client_id"])
                    await admin._send_request(LeaveGroupRequest(group, member["member_id"]), coordinator)
    except (KafkaError, TimeoutError) as error:  # as on a cluster where no group has ever been
        log.debug("could not look for dead workers: %r", error)


def _is_dead(name: str) -> bool:
    if not (name.startswith(_THIS_MACHINE) and (pid := name.removeprefix(_THIS_MACHINE)).isdecimal()):
        return False
    try:
        os.kill(int(pid), 0)  # Signal 0 only asks whether the process exists.
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return int(pid) == os.getpid()  # In a container, each run has the same number.
