"""A vendor's settings. They are read from the environment alone, which keeps secrets off the command line."""

from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx

from restock.contract.errors import InputError
from restock.tills.lookups import Api


class Variables:
    def __init__(self, environment: Mapping[str, str], vendor: str) -> None:
        self._environment, self.prefix = environment, f"RESTOCK_{vendor}_"

    def get(self, name: str) -> str:
        return self._environment.get(self.prefix + name, "").strip()

    def required(self, name: str, what: str) -> str:
        if not (value := self.get(name)):
            raise InputError(f"{self.prefix}{name} must be set: {what}")
        return value

    def api(self, default: str) -> Api:
        url = self.get("API_URL") or default
        try:
            parts = urlsplit(url)
            is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
            if is_local or (parts.scheme == "https" and parts.hostname):
                return Api(url)
        except (ValueError, httpx.InvalidURL):
            pass
        raise InputError(f"{self.prefix}API_URL must be an https:// address, since the token is sent to it")

    def locations(self) -> dict[str, str]:
        pairs = [
            [part.strip() for part in pair.split("=", 1)] for pair in self.get("LOCATIONS").split(";") if pair.strip()
        ]
        if not all(len(pair) == 2 and all(pair) for pair in pairs):
            raise InputError(f"{self.prefix}LOCATIONS must be like `ID=main;ID=High Street`")
        return dict(pairs)
