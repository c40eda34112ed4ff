"""A data folder's period and time zones, which the files that are sent to it must share."""

from restock.contract.errors import InputError
from restock.contract.settings import Settings
from restock.local.log import LocalLog
from restock.runtime.rebuild import rebuild
from restock.runtime.streams import EVENTS


async def settle_on(log: LocalLog, settings: Settings) -> None:
    """Give a folder with no events these settings. For any other, raise `InputError` if its period or zone differs."""
    stored = log.settings()
    if not log.end(EVENTS):
        if stored != settings:
            await rebuild(log, settings, None, say=lambda _: None)
    elif stored:
        for name in ("period", "timezone"):
            if (own := getattr(stored, name)) != (asked := getattr(settings, name)):
                raise InputError(
                    f"{log.folder} has the {name} {own}, not {asked}. "
                    f"To change it, run `restock rebuild --data {log.folder} --{name} {asked}`"
                )
