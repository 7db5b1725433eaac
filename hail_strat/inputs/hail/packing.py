"""Many expressions as a few arrays, since Hail's cost grows with the square of a struct's fields."""

from typing import Any

import hail as hl

#: Each expression's array, and its index in it.
Places = dict[str, tuple[str, int]]


def packed(expressions: dict[str, Any]) -> tuple[Any, Places]:
    """A struct with an array for each type."""
    by_type: dict[Any, list[str]] = {}
    for name, expression in expressions.items():
        by_type.setdefault(expression.dtype, []).append(name)
    arrays = {f"array_{number}": names for number, names in enumerate(by_type.values())}
    places = {name: (array, index) for array, names in arrays.items() for index, name in enumerate(names)}
    struct = hl.struct(
        **{array: hl.array([expressions[n] for n in names]) for array, names in arrays.items()}
    )
    return struct, {name: places[name] for name in expressions}


def unpacked(struct: Any, places: Places) -> dict[str, Any]:
    return {name: struct[array][index] for name, (array, index) in places.items()}
