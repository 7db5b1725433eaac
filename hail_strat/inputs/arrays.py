"""A samples x variants NumPy array of dosages as the input of a run."""

import contextlib
from collections.abc import Iterator

import numpy as np
import polars as pl

from hail_strat.data import limits
from hail_strat.data.settings import EntrySettings, Settings
from hail_strat.inputs.files import FileSource
from hail_strat.inputs.interface import Input
from hail_strat.kernels.dosages import draw_calls
from plink_adapter import bed
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.packing import NO_DOSAGE, STEPS
from plink_adapter.sample_files import samples_named
from plink_adapter.spool import map_temporary
from plink_adapter.variant_table import MAX_CHUNK_VARIANTS, VariantTable

#: Sums of rounded probabilities miss the range by up to this much.
_SLACK = 0.01
#: Genotypes that are converted at a time; and the fewest variants, since a sample's are side by side.
_STEP_GENOTYPES, _MIN_STEP = 1 << 19, 32


@frozen
class DosageArray:
    """A `CallReader`: a packed copy of the calls, and the user's own array if it holds fractions."""

    packed: np.ndarray
    fractional: np.ndarray | None
    n_samples: int
    n_variants: int

    is_mapped = True

    @property
    def has_dosages(self) -> bool:
        return self.fractional is not None

    def read(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.packed, rows

    def read_dosages(self, rows: np.ndarray) -> np.ndarray:
        assert self.fractional is not None
        return _dosages(self.fractional, rows)

    def check_unchanged(self) -> None:
        """Compares a few variants, which shows an array that was rescaled or filled anew."""
        rows = np.linspace(0, self.n_variants - 1, 16).astype(np.int64)
        if self.has_dosages and (_drawn_calls(self.read_dosages(rows)) != self.packed[rows]).any():
            raise InputError("The array of dosages has changed since the run began. Run again.")


@contextlib.contextmanager
def open_array(array: np.ndarray, settings: Settings) -> Iterator[Input]:
    """The counted allele is called 1, and the other 2."""
    if settings.entries != EntrySettings():
        raise InputError("call_field and dosage_field name entry fields of a MatrixTable. Leave them out.")
    if array.ndim != 2 or not array.size or array.dtype.kind not in "biuf":
        raise InputError(
            f"The array has shape {array.shape} and type {array.dtype}. Give numbers, with a row for each "
            "sample and a column for each variant."
        )
    n_samples, n_variants = array.shape
    limits.check_stored_variants(n_variants)
    limits.check_sizes(n_samples, 0, 0)
    source = FileSource([f"a {n_samples:,} x {n_variants:,} array"], [], (_reader(array),))
    samples = samples_named(pl.select(_names("sample", range(n_samples), n_samples)).to_series())
    with source.reopen(settings.resources) as readers:
        yield Input(source, samples, VariantTable(_unplaced_variants(n_variants)), readers)


def _reader(array: np.ndarray) -> DosageArray:
    n_samples, n_variants = array.shape
    step, is_fractional = max(_MIN_STEP, _STEP_GENOTYPES // n_samples), False

    def pieces() -> Iterator[np.ndarray]:
        nonlocal is_fractional
        for first in range(0, n_variants, step):
            dosages = _dosages(array, np.arange(first, min(first + step, n_variants)))
            if (packed := _whole_calls(dosages)) is None:
                is_fractional, packed = True, _drawn_calls(dosages)
            yield packed

    # In a file, since a mapped array may be larger than the memory.
    packed = map_temporary(pieces()).reshape(n_variants, -1)
    return DosageArray(packed, array if is_fractional else None, n_samples, n_variants)


def _dosages(array: np.ndarray, variants: np.ndarray) -> np.ndarray:
    """A checked copy, (len(variants), n_samples) and NaN where missing."""
    chosen = array[:, variants].T
    with np.errstate(over="ignore"):
        dosages = np.array(chosen, np.float32, order="C")
    if np.ma.is_masked(chosen):
        np.copyto(dosages, np.nan, where=np.ma.getmask(chosen))
    if array.dtype.kind == "i":
        np.copyto(dosages, np.nan, where=dosages < 0)
    if (is_outside := (dosages < -_SLACK) | (dosages > 2 + _SLACK)).any():
        variant, sample = np.argwhere(is_outside)[0]
        raise InputError(
            f"The array holds {chosen[variant, sample]} at [{sample}, {variants[variant]}], and a dosage is "
            "from 0 to 2. Give counts that are not standardised; mark missing ones with NaN, a mask, or a "
            "negative value of an integer type."
        )
    return dosages.clip(0, 2, out=dosages)


def _whole_calls(dosages: np.ndarray) -> np.ndarray | None:
    """None unless every dosage is a whole number or NaN."""
    present = np.fmax(dosages, -1)
    counts = present.astype(np.int8)
    return bed.pack(counts) if (counts == present).all() else None


def _drawn_calls(dosages: np.ndarray) -> np.ndarray:
    # It is the other allele's dosage that a .pgen rounds.
    steps = 2 * STEPS - np.rint((2 - dosages) * STEPS)
    return draw_calls(np.fmin(steps, NO_DOSAGE).astype(np.uint16)).packed


def _unplaced_variants(count: int) -> Iterator[pl.DataFrame]:
    for first in range(0, count, MAX_CHUNK_VARIANTS):
        yield pl.select(
            CHR=pl.lit("0"),
            SNP=_names("variant", range(count)[first : first + MAX_CHUNK_VARIANTS], count),
            BP=pl.lit(0, pl.Int64),
            A1=pl.lit("1"),
            A2=pl.lit("2"),
            BIALLELIC=pl.lit(True),
        )


def _names(noun: str, places: range, count: int) -> pl.Expr:
    """With the count, so that the fit of an array is never matched by place to a filtered copy of it."""
    return pl.format(f"{noun}{{}}_of_{count}", pl.int_range(places.start, places.stop))
