"""The typed handles, their cache of machine code, and the fallback to plain Numba."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import hail_strat
from hail_strat.kernels import object_code
from hail_strat.kernels.native import Kernel
from hail_strat.kernels.tails import log_p_of

TAIL = """
import sys
from hail_strat.kernels.tails import log_p_of
print(log_p_of([4.0])[0], "numba" in sys.modules)
"""
#: Prints a digest of products of read-only calls, then whether Python ran while a loop did.
PRODUCTS = """
import hashlib, sys, threading
import numpy as np
from hail_strat.kernels.calls import Calls, Counts, SampleMask
from hail_strat.kernels.products import CenteredCalls, Columns
from hail_strat.kernels.tails import _chi_square_tail

random = np.random.default_rng(0)
packed = random.integers(0, 256, (50, 80), np.uint8)
packed.flags.writeable = False
calls, mask = Calls(packed, np.arange(50), 317), SampleMask.everyone(317)
counts = Counts(calls.count(mask), 317)
centered = CenteredCalls(calls, mask, counts.mean, calls.find_missing(mask, counts.n_missing))
print(hashlib.sha256(centered.times(Columns.of(random.normal(size=(317, 3)))).tobytes()).hexdigest())

statistics, log_p = np.ones(5_000_000), np.zeros(5_000_000)
worker = threading.Thread(target=_chi_square_tail, args=(statistics, log_p))
worker.start()
seen_halfway = False
while worker.is_alive():
    seen_halfway |= bool(log_p[0] != 0 and log_p[-1] == 0)
print(seen_halfway)
"""
BREAKAGES = {
    "a private option": "from numba.core import cpu; del cpu.CPUTargetOptions.__mro__[1]._nrt",
    "the name of the entry point": "from numba.core import ccallback; del ccallback.CFunc.native_name",
    "the processor's description": "from numba.core import codegen; del codegen.CPUCodegen.magic_tuple",
    "the linker": "import llvmlite.binding as llvm; del llvm.ObjectFileRef",
}


def start(code, cache, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", code],
        env=os.environ | {"HAIL_STRAT_CACHE": str(cache), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    printed, complaints = process.communicate(timeout=600)
    assert process.returncode == 0, complaints
    return printed.split(), complaints


def tail_was_compiled(process):
    (value, compiled), complaints = finish(process)
    assert not complaints
    assert_allclose(float(value), np.log(0.04550026), rtol=1e-6)
    return compiled == "True"


def test_numba_is_imported_only_to_fill_or_mend_the_cache(tmp_path):
    assert tail_was_compiled(start(TAIL, tmp_path))
    assert not tail_was_compiled(start(TAIL, tmp_path, NUMBA_NUM_THREADS="1"))
    (stored,) = tmp_path.glob("*/*")
    stored.write_bytes(stored.read_bytes()[:-100])
    assert tail_was_compiled(start(TAIL, tmp_path))


def test_a_cache_that_cannot_be_written_is_no_obstacle(tmp_path):
    (tmp_path / "file").touch()
    assert tail_was_compiled(start(TAIL, tmp_path / "file" / "cache"))


def test_processes_fill_one_cache_at_once_and_a_zipped_package_shares_it(tmp_path):
    for process in [start(TAIL, tmp_path / "cache") for _ in range(3)]:
        tail_was_compiled(process)
    assert len(list(tmp_path.glob("cache/*/*"))) == 1
    root = Path(hail_strat.__file__).parents[1]
    with zipfile.ZipFile(tmp_path / "package.zip", "w") as archive:
        for source in [*root.glob("hail_strat/**/*.py"), *root.glob("plink_adapter/*.py")]:
            archive.write(source, source.relative_to(root))
    zipped = f"import sys; sys.path.insert(0, {str(tmp_path / 'package.zip')!r}); import hail_strat\n"
    zipped += f"assert '.zip' in hail_strat.__file__\n{TAIL}"
    assert not tail_was_compiled(start(zipped, tmp_path / "cache"))
    assert tail_was_compiled(start(zipped, tmp_path / "empty"))


def test_a_cache_file_is_replaced_and_never_changed_under_its_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(object_code, "_cache_folder", lambda: tmp_path)
    signature = Kernel("any.loop", values="float64[:]").signature
    object_code.write(signature, object_code.ObjectCode(b"first", []))
    (stored,) = tmp_path.iterdir()
    with stored.open("rb") as reader:
        object_code.write(signature, object_code.ObjectCode(b"second\n", ["exp"]))
        assert reader.read().endswith(b"first")
    assert object_code.read(signature) == (b"second\n", ["exp"])


def test_a_symbol_that_the_process_lacks_is_an_exception_and_not_an_abort():
    with pytest.raises(LookupError, match=r"needs no_such_symbol$"):
        object_code.link(object_code.ObjectCode(b"", ["erfc", "no_such_symbol"]))


@pytest.fixture(scope="module")
def usual_products():
    printed, complaints = finish(start(PRODUCTS, os.environ.get("HAIL_STRAT_CACHE", "")))
    assert printed[1] == "True" and not complaints
    return printed


def test_plain_numba_gives_the_same_digits_and_releases_the_gil(tmp_path, usual_products):
    printed, complaints = finish(start("\n".join([*BREAKAGES.values(), PRODUCTS]), tmp_path))
    assert printed == usual_products
    assert complaints.count("every run compiles first") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_each_change_of_the_internals_leads_to_plain_numba(tmp_path, breakage):
    (value, _), complaints = finish(start(f"{BREAKAGES[breakage]}\n{TAIL}", tmp_path))
    assert float(value) == log_p_of([4.0])[0]
    assert "every run compiles first" in complaints


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones(4, np.float32), 1), r"takes values: float64\[:\], but was given an array of float32"),
        ((np.ones(4, ">f8"), 1), "an array of >f8"),
        ((np.ones((2, 2)), 1), r"shape \(2, 2\)"),
        ((np.ones(4)[::2], 1), "not C-contiguous"),
        (([1.0], 1), "of type list"),
        ((np.ones(4), 1.5), "takes count: int64, but was given a value of type float"),
        ((np.ones(4),), "takes 2 arguments, but was given 1"),
    ],
)
def test_arguments_of_another_type_are_refused(arguments, message):
    with pytest.raises(TypeError, match=message):
        Kernel("any.loop", values="float64[:]", count="int64")(*arguments)


def test_a_declaration_must_name_the_loops_parameters_in_order():
    swapped = Kernel("tails.chi_square_tail", log_p="float64[:]", chi_square="float64[:]")
    with pytest.raises(TypeError, match="but is declared with"):
        swapped(np.ones(1), np.ones(1))


def test_the_chi_square_tail_matches_scipy_and_goes_far_below_the_float_range():
    chi_square = np.concatenate([[0, 1224, 1226, np.nan], np.geomspace(1e-8, 1e6, 500)])
    assert_allclose(
        log_p_of(chi_square), np.log(2) + special.log_ndtr(-np.sqrt(chi_square)), rtol=1e-9, atol=1e-12
    )
