"""The products under each of Numba's settings for the processor, and with each of our instruction sets."""

import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding as llvm
import pytest

HOST = set(llvm.get_host_cpu_features().flatten().split(","))
AVX2 = "+sse2,+ssse3,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+fma,+bmi,+bmi2"
AVX512 = AVX2 + ",+avx512f,+avx512bw"
VNNI = AVX512 + ",+avx512vnni"
#: Checks both products, with sums as large as they get, and prints the instruction sets that they used.
PRODUCTS = """
import numpy as np
from cohorts import as_calls, random_dosages
from hail_strat.kernels.calls import SampleMask
from hail_strat.kernels.loops.processor import instruction_sets
from hail_strat.kernels.products import CenteredCalls, Columns, MissingCalls, accumulator, ungroup

def rounded(n_rows, n_columns):
    matrix = random.uniform(-1, 1, (n_rows, n_columns))
    matrix[:, :2], matrix[2, 2] = (1, -1), -1e3
    columns = Columns.of(matrix)
    return columns, ungroup(columns.integers * columns.unit[:, None].astype(float), n_rows, n_columns)

random = np.random.default_rng(0)
for m, n, width in (601, 9001, 19), (3, 270_001, 3), (270_001, 3, 3):
    dosages = random_dosages(random, m, n, 0).astype(float)
    dosages[0], dosages[:, 0], dosages[1, 1:], dosages[1:, 1] = 2, 2, 0, 0
    none_missing = MissingCalls(np.zeros(m + 1, np.int64), np.empty(0, np.uint32))
    x = CenteredCalls(as_calls(dosages), SampleMask.everyone(n), np.zeros(m), none_missing)
    columns, right = rounded(n, width)
    np.testing.assert_allclose(x.times(columns), dosages @ right, rtol=1e-10, atol=1e-8)
    np.testing.assert_allclose(x.times(columns, heterozygous_only=True), (dosages == 1) @ right, atol=1e-8)
    (columns, left), out = rounded(m, width), accumulator(n, width)
    x.add_transposed_times(columns, out)
    np.testing.assert_allclose(ungroup(out, n, width), dosages.T @ left, rtol=1e-5, atol=1e-4)
print(sum(instruction_sets()))
"""
#: The variables, the features that the host needs, and how many of the `InstructionSets` may be used.
#: Where Numba turns AVX off, it leaves on features such as VAES, from which LLVM infers AVX2.
SETTINGS = {
    "generic": ({"NUMBA_CPU_NAME": "generic"}, "", {0}),
    "nocona": ({"NUMBA_CPU_NAME": "nocona"}, "+sse3", {0, 1}),
    "no AVX": ({"NUMBA_ENABLE_AVX": "0"}, "", {0, 1}),
    "no JIT": ({"NUMBA_DISABLE_JIT": "1"}, "", {0, 1, 2, 3, 4}),
    "implied by the name": ({"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}, AVX2, {1}),
    "taken back": ({"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": AVX512 + ",-avx"}, AVX2, {0}),
    "AVX-512": ({"NUMBA_CPU_NAME": "skylake-avx512", "NUMBA_CPU_FEATURES": AVX512}, AVX512, {2}),
    "VNNI": ({"NUMBA_CPU_NAME": "cascadelake", "NUMBA_CPU_FEATURES": VNNI}, VNNI, {3}),
    "look-ups": (
        {"NUMBA_CPU_NAME": "cascadelake", "NUMBA_CPU_FEATURES": VNNI + ",+sse4a"},
        VNNI + ",+sse4a",
        {4},
    ),
}


def run(code, variables, folder):
    paths = Path(__file__).parents[1], Path(__file__).parents[2]
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    # The warning would mean that plain Numba had stepped in.
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("setting", SETTINGS)
def test_products_under_numbas_variables(tmp_path, setting):
    variables, needed, n_sets = SETTINGS[setting]
    if needed and not set(needed.split(",")) <= HOST:
        pytest.skip("this processor cannot run that code")
    printed = run(PRODUCTS, variables, tmp_path)
    assert int(printed) in n_sets


def test_numbas_configuration_file_counts_too(tmp_path):
    pytest.importorskip("yaml")
    code = "from hail_strat.kernels import object_code; print(object_code._cache_folder())"
    usual_folder = run(code, {}, tmp_path)
    (tmp_path / ".numba_config.yaml").write_text("cpu_name: generic\n")
    assert run(code, {}, tmp_path) != usual_folder
    code = "from hail_strat.kernels.loops.processor import instruction_sets; print(any(instruction_sets()))"
    assert run(code, {}, tmp_path) == "False\n"
