"""How a process that runs shards treats its memory."""

import asyncio
import ctypes
import gc
import platform

TRIM_SECONDS = 2


def collect_rarely() -> None:
    """A batch is thousands of short-lived objects, which at the default threshold set off a collection every 700."""
    gc.freeze()
    gc.set_threshold(200_000)


async def return_freed() -> None:
    """glibc keeps what closes and snapshots have freed, a tenth of a large shard's memory, until asked for it."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        while True:
            await asyncio.sleep(TRIM_SECONDS)
            libc.malloc_trim(0)
