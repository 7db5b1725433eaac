"""The declared parameters of a loop."""

from typing import Any, NamedTuple

import numpy as np

_INTEGERS = (int, np.integer)
_NUMBERS = (float, np.floating, *_INTEGERS)


class Parameter(NamedTuple):
    """A C-contiguous array, or a 64-bit number if ``ndim`` is 0."""

    name: str
    dtype: np.dtype
    ndim: int

    @classmethod
    def parse(cls, name: str, declared: str) -> "Parameter":
        dtype, _, dimensions = declared.partition("[")
        if not dimensions and dtype not in ("int64", "float64"):
            raise TypeError(f"{name} is declared {declared}, but a number must be int64 or float64.")
        return cls(name, np.dtype(dtype), dimensions.count(":"))

    def __str__(self) -> str:
        dimensions = f"[{', '.join([':'] * self.ndim)}]" if self.ndim else ""
        return f"{self.name}: {self.dtype}{dimensions}"

    @property
    def struct_format(self) -> str:
        return "d" if self.ndim == 0 and self.dtype.kind == "f" else f"{1 + self.ndim}q"

    def accepts(self, argument: Any) -> bool:
        if self.ndim == 0:
            return isinstance(argument, _NUMBERS if self.dtype.kind == "f" else _INTEGERS)
        return (
            isinstance(argument, np.ndarray)
            and argument.dtype == self.dtype
            and argument.ndim == self.ndim
            and argument.flags.c_contiguous
        )


class Signature(NamedTuple):
    """``loop`` is ``"module.function"`` within ``loops``."""

    loop: str
    parameters: tuple[Parameter, ...]
