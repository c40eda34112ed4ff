"""The outlook's sampler is an optional install."""

from importlib.util import find_spec

from restock.contract.errors import InputError


def require_numpyro() -> None:
    """Call it before importing `outlook`."""
    if not (find_spec("numpyro") and find_spec("jax")):
        raise InputError("outlook needs NumPyro. In restock's folder, install it with: pip install '.[outlook]'")
