"""Typed handles on the Numba loops.

Importing Numba and opening its own cache takes half a second, which is half of a small run. So a handle
calls cached object code, which needs only llvmlite, and Numba is imported once per machine, to compile.
Making that code relies on Numba's internals. Where it fails, the loop runs as an ordinary Numba function.
"""

import functools
import struct
import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from hail_strat.kernels import object_code
from hail_strat.kernels.signature import Parameter, Signature

#: Takes a loop's arguments, and the same packed as 8-byte words.
Runner = Callable[[tuple[Any, ...], bytes], None]

_lock = threading.Lock()


class Kernel:
    """The function ``"module.function"`` of ``loops``, which is loaded on first use and releases the GIL.

    The keywords give its parameters in order, in Numba's notation: ``"int64"`` and ``"float64"`` are
    numbers, and ``"uint8[:, :]"`` is a C-contiguous array of two dimensions.
    """

    def __init__(self, loop: str, /, **types: str) -> None:
        self.signature = Signature(loop, tuple(Parameter.parse(*declared) for declared in types.items()))
        self._pack = struct.Struct("".join(p.struct_format for p in self.signature.parameters)).pack
        self._runner: Runner | None = None

    def __call__(self, *arguments: Any) -> None:
        words = self._checked_words(arguments)
        (self._runner or self._load())(arguments, words)

    def _checked_words(self, arguments: tuple[Any, ...]) -> bytes:
        """A number is one word; an array is its address, then its shape."""
        loop, parameters = self.signature
        if len(arguments) != len(parameters):
            raise TypeError(f"{loop} takes {len(parameters)} arguments, but was given {len(arguments)}.")
        words: list[Any] = []
        for argument, parameter in zip(arguments, parameters, strict=True):
            if not parameter.accepts(argument):
                raise TypeError(f"{loop} takes {parameter}, but was given {_describe(argument)}.")
            words += (argument.ctypes.data, *argument.shape) if parameter.ndim else (argument,)
        return self._pack(*words)

    def _load(self) -> Runner:
        with _lock:
            if self._runner is None:
                try:
                    self._runner = _from_object_code(self.signature)
                # A change in Numba or llvmlite may raise anything. A fault of the loop is raised again below.
                except Exception as error:
                    self._runner = _from_plain_numba(self.signature)
                    _warn_once(repr(error))
            return self._runner


def _from_object_code(signature: Signature) -> Runner:
    code = object_code.read(signature)
    if code is None:
        from hail_strat.kernels.compiler import compile_object

        code = compile_object(signature)
        object_code.write(signature, code)
    entry = object_code.link(code)
    return lambda _, words: entry(words)


def _from_plain_numba(signature: Signature) -> Runner:
    from hail_strat.kernels.plain_numba import compile_function

    function = compile_function(signature)
    return lambda arguments, _: function(*arguments)


@functools.cache
def _warn_once(cause: str) -> None:
    """Python would repeat it for each loop, because compiling resets its record of warnings."""
    warnings.warn(
        f"hail-strat cannot cache its machine code with this Numba ({cause}). Results are the same, but "
        "every run compiles first. Upgrade hail-strat, or use an older Numba.",
        RuntimeWarning,
        stacklevel=1,
    )


def _describe(argument: Any) -> str:
    if not isinstance(argument, np.ndarray):
        return f"a value of type {type(argument).__name__}"
    layout = "" if argument.flags.c_contiguous else " that is not C-contiguous"
    return f"an array of {argument.dtype} and shape {argument.shape}{layout}"
