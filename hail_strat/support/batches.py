"""Cuts a sequence into runs of bounded length."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

Items = TypeVar("Items", bound=Sequence[Any])


def batches(items: Items, size: int) -> list[Items]:
    """Slices of ``items``, each of at least one."""
    size = max(1, size)
    return [cast(Items, items[start : start + size]) for start in range(0, len(items), size)]
