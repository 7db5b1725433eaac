"""Keeps the loops' object code on disk, and links it into the process without Numba."""

import contextlib
import ctypes
import functools
import hashlib
import os
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from hail_strat.kernels.signature import Signature

ENTRY_SYMBOL = "entry"
#: Numba's variables that often differ between jobs, and have no effect on the code.
IGNORED_VARIABLES = ("NUMBA_CACHE_DIR", "NUMBA_NUM_THREADS", "NUMBA_THREADING_LAYER")

#: A linker owns the memory of the code that it has loaded.
_linkers: list[llvm.ExecutionEngine] = []


class ObjectCode(NamedTuple):
    """An object file that defines ``ENTRY_SYMBOL``, and the symbols that the process must supply."""

    content: bytes
    needed_symbols: list[str]


def link(code: ObjectCode) -> Callable[[bytes], None]:
    """The entry point. Like every ``CFUNCTYPE`` function, it releases the GIL."""
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    # LLVM would end the process over a symbol that it cannot find.
    if absent := [name for name in code.needed_symbols if not llvm.address_of_symbol(name)]:
        raise LookupError(f"the object code needs {', '.join(absent)}")
    linker.add_object_file(llvm.ObjectFileRef.from_data(code.content))
    linker.finalize_object()
    _linkers.append(linker)
    return ctypes.CFUNCTYPE(None, ctypes.c_char_p)(linker.get_function_address(ENTRY_SYMBOL))


def target_machine(cpu: str = "", features: str = "") -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=cpu, features=features, opt=3, jit=True)


def read(signature: Signature) -> ObjectCode | None:
    """The cached code, unless it is absent or damaged: running a damaged file would crash the process."""
    try:
        stored = _path(signature).read_bytes()
    except OSError:
        return None
    checksum, body = stored[:32], stored[32:]
    if hashlib.sha256(body).digest() != checksum:
        return None
    symbols, _, content = body.partition(b"\n")
    return ObjectCode(content, symbols.decode().split())


def write(signature: Signature, code: ObjectCode) -> None:
    """Cache the code if the folder can be written. Other processes see the whole file, or none of it."""
    path, body = _path(signature), " ".join(code.needed_symbols).encode() + b"\n" + code.content
    # Process IDs repeat among the hosts and containers that share a cache.
    staged = path.with_name(f".{os.urandom(8).hex()}.partial")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            staged.write_bytes(hashlib.sha256(body).digest() + body)
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)


def _path(signature: Signature) -> Path:
    declared = ", ".join(map(str, signature.parameters))
    return _cache_folder() / f"{signature.loop}-{hashlib.sha256(declared.encode()).hexdigest()[:8]}"


@functools.cache
def _cache_folder() -> Path:
    """One folder for each version of the source, of llvmlite, of the processor and of Numba's settings."""
    host = llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    digest = hashlib.sha256(repr((llvmlite.__version__, host, _numba_settings())).encode())
    # On Spark's workers the package is a zip file.
    here = resources.files(__package__)
    loops = sorted((here / "loops").iterdir(), key=lambda source: source.name)
    for source in (here / "compiler.py", here / "object_code.py", *loops):
        if source.name.endswith(".py"):
            digest.update(source.read_bytes())
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return Path(os.environ.get("HAIL_STRAT_CACHE") or user_cache / "hail-strat") / digest.hexdigest()[:16]


def _numba_settings() -> list[str]:
    """The text of all that configures Numba. Only Numba interprets it, when it compiles."""
    settings = sorted(
        f"{name}={os.environ[name]}"
        for name in os.environ
        if name.startswith("NUMBA_") and name not in IGNORED_VARIABLES
    )
    with contextlib.suppress(OSError):
        settings.append(Path(".numba_config.yaml").read_bytes().hex())
    return settings
