"""A MatrixTable as input, and the Hail session that it lives in."""

from collections.abc import Mapping
from typing import Any


def is_hail_object(value: Any) -> bool:
    """Whether it is one, or a list or dict that holds one. Hail may not be installed."""
    if type(value).__module__.partition(".")[0] == "hail":
        return True
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    # One of each type, since a list of IDs may be long.
    return any(map(is_hail_object, {type(item): item for item in items}.values()))
