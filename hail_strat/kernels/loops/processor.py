"""The processor that Numba compiles for: this one, unless Numba's settings name another or turn AVX off."""

import re
from typing import NamedTuple

import llvmlite.binding as llvm

from hail_strat.kernels.object_code import target_machine

_ADD_BYTES = """
define <64 x i8> @add(<64 x i8> %a, <64 x i8> %b) {
  %sum = add <64 x i8> %a, %b
  ret <64 x i8> %sum
}
"""


class InstructionSets(NamedTuple):
    avx2: bool = False
    avx512bw: bool = False
    avx512vnni: bool = False
    #: AMD's AVX-512 permutes as quickly as it multiplies. Intel's has half the ports for that, or fewer.
    quick_lookups: bool = False


def numba_target() -> tuple[str, str]:
    """The processor's name and features, as Numba's own code generator has them."""
    from numba.core.registry import cpu_target

    _, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    return cpu, features


def instruction_sets() -> InstructionSets:
    """Those that LLVM may use for that processor. It ends the process on meeting any other."""
    try:
        cpu, features = numba_target()
        # Names imply features, and features imply each other, so LLVM is asked which registers it uses.
        assembly = target_machine(cpu, features).emit_assembly(llvm.parse_assembly(_ADD_BYTES))
    except Exception:
        # Numba's internals have changed. The portable loops suit any processor.
        return InstructionSets()
    registers = re.findall(r"vpaddb\s.*([yz]mm)", assembly)
    has_avx512 = "zmm" in registers
    has_vnni = has_avx512 and _is_on("avx512vnni", features)
    # Only AMD's processors have SSE4a.
    return InstructionSets(bool(registers), has_avx512, has_vnni, has_vnni and _is_on("sse4a", features))


def _is_on(feature: str, features: str) -> bool:
    """The last mention decides."""
    return re.findall(rf"([+-]){feature}\b", features)[-1:] == ["+"]
