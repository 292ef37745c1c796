"""Recording how a tool was called."""

from typing import Any


def recorded(params: dict[str, Any]) -> dict[str, Any]:
    """Keep the parameters that were set: an `.h5ad` of an older AnnData cannot hold None."""
    return {name: value for name, value in params.items() if value is not None}
