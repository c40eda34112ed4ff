"""How a process that runs shards treats its memory."""

import asyncio
import ctypes
import platform

TRIM_SECONDS = 2


async def return_freed() -> None:
    """Keep asking glibc to give freed memory back. Otherwise it holds on to about a tenth of a large shard's."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        while True:
            await asyncio.sleep(TRIM_SECONDS)
            libc.malloc_trim(0)
