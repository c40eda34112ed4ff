"""The OpenAPI document, with the msgspec types that FastAPI cannot describe by itself."""

import copy
from typing import Any

import msgspec
from fastapi import FastAPI

from restock.web.json_responses import Problem


def json_of(kind: Any, description: str) -> dict[str, Any]:
    """A request body or a response. `openapi` moves its `$defs` to where the references point."""
    (schema,), definitions = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
    return {"description": description, "content": {"application/json": {"schema": schema | {"$defs": definitions}}}}


def openapi(app: FastAPI) -> dict[str, Any]:
    document = copy.deepcopy(app.openapi())
    components = document.setdefault("components", {})
    components["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer", "description": "The read token for GET, else the write token."}
    }
    document["security"] = [{"token": []}]
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        if "security" not in operation:
            operation["responses"]["401"] = json_of(Problem, "A token is set, and the request does not have it.")
            operation["responses"]["403"] = json_of(Problem, "A write with the read token, or another site's request.")
        for body in (operation.get("requestBody", {}), *operation["responses"].values()):
            for content in body.get("content", {}).values():
                components.setdefault("schemas", {}).update(content.get("schema", {}).pop("$defs", {}))
    return document
