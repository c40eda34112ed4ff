"""OpenAPI descriptions of msgspec types, which FastAPI cannot make by itself."""

from typing import Any

import msgspec
from msgspec import Struct


class Problem(Struct):
    """Why a request failed."""

    detail: str


def json_of(kind: Any, description: str) -> dict[str, Any]:
    """A request body or a response. `web.openapi` moves its `$defs` to where the references point."""
    (schema,), definitions = msgspec.json.schema_components([kind], "#/components/schemas/{name}")
    return {"description": description, "content": {"application/json": {"schema": schema | {"$defs": definitions}}}}
