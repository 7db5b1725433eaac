"""Compiles a loop as an ordinary Numba function, through Numba's public interface alone."""

import contextlib
import importlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba import types

from hail_strat.kernels.signature import Signature


def compile_function(signature: Signature) -> Callable[..., None]:
    """The loop as a function that releases the GIL."""
    with jit_enabled():
        function = numba.njit(nogil=True, error_model="numpy")(source_of(signature))
        function.compile(numba_types(signature))

    def run(*arguments: Any) -> None:
        # Numba compiles again for each new set of types, so numbers are given the declared ones.
        pairs = zip(arguments, signature.parameters, strict=True)
        function(*(argument if p.ndim else p.dtype.type(argument) for argument, p in pairs))

    return run


def source_of(signature: Signature) -> Callable[..., None]:
    """The loop's Python function, whose parameters must be the declared ones."""
    module, name = signature.loop.split(".")
    function: Callable[..., None] = getattr(
        importlib.import_module(f"hail_strat.kernels.loops.{module}"), name
    )
    actual, declared = list(inspect.signature(function).parameters), [p.name for p in signature.parameters]
    if actual != declared:
        raise TypeError(f"{signature.loop} has the parameters {actual}, but is declared with {declared}.")
    return function


def numba_types(signature: Signature) -> tuple[Any, ...]:
    return tuple(
        types.Array(numba.from_dtype(dtype), ndim, "C") if ndim else numba.from_dtype(dtype)
        for _, dtype, ndim in signature.parameters
    )


@contextlib.contextmanager
def jit_enabled() -> Iterator[None]:
    """Override NUMBA_DISABLE_JIT meanwhile: the loops' vector operations exist only in compiled code."""
    was_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
    try:
        yield
    finally:
        numba.config.DISABLE_JIT = was_disabled
