"""The samples of a BGEN file: from Oxford's .sample file, or from the IDs in the file itself."""

from __future__ import annotations

import polars as pl

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.fields import field, read_fields, refuse_lines
from plink_adapter.sample_files import samples_named
from plink_adapter.sex import sex_codes
from plink_adapter.text import shown

#: An ID or the missing share, a category, a continuous covariate, a quantity, and case/control.
_TYPES = {"0", "D", "C", "P", "B"}


def read_oxford_samples(location: str) -> pl.DataFrame:
    """FID, IID, SEX and PHENOTYPE, which is the first column of type B or P."""
    lines = pl.concat([*read_fields(location)] or [pl.DataFrame()])
    if lines.height < 3:
        raise InputError(
            f"{storage.redact(location)} lists no sample. A .sample file has a line of titles, a line of "
            "types such as 0 0 0 D, and then a line for each sample."
        )
    titles, types = ([word.upper() for word in lines["FIELDS"][row]] for row in (0, 1))
    is_uneven = pl.col("FIELDS").list.len() != len(titles)
    refuse_lines(lines, is_uneven, location, f"does not have the {len(titles)} columns of the titles")
    if types[0] != "0" or not _TYPES.issuperset(types):
        refuse_lines(lines[1], pl.lit(True), location, "is not the line of column types, such as 0 0 0 D")
    # QCTOOL 2 writes one column of IDs, which the missing share may follow.
    has_two_ids = types[1:2] == ["0"] and titles[1] != "MISSING"
    phenotype = next((n for n, kind in enumerate(types) if kind in "BP" and titles[n] != "SEX"), None)
    samples = lines[2:].with_columns(
        FID=field(0) if has_two_ids else pl.lit("0"),
        IID=field(int(has_two_ids)),
        SEX=sex_codes(field(titles.index("SEX")) if "SEX" in titles else pl.lit("0")),
        PHENOTYPE=pl.lit(None, pl.String) if phenotype is None else field(phenotype),
    )
    refuse_lines(samples, ~pl.struct("FID", "IID").is_first_distinct(), location, "repeats an earlier ID")
    return samples.drop("LINE", "FIELDS")


def samples_of_ids(ids: pl.Series, name: str) -> pl.DataFrame:
    """Samples of whom nothing is known but the ``ids`` in the BGEN file ``name``."""
    if len(unfit := (ids.is_duplicated() | ids.str.contains(r"^$|[\t\r\n]")).arg_true()):
        raise InputError(
            f"{name}: the ID of sample {unfit[0] + 1}, {shown(ids[unfit[0]])}, is repeated, is empty or "
            "holds a tab or line break. Name the samples with --sample."
        )
    return samples_named(ids)


def check_order(samples: pl.DataFrame, sample_file: str, ids: pl.Series, name: str) -> None:
    """A .sample file may rename the samples, but one that was sorted would give them others' genotypes."""
    # plink2 writes FID_IID.
    for ours in (samples["IID"], samples["FID"] + "_" + samples["IID"]):
        is_listed = ids.is_in(ours.implode())
        if 2 * is_listed.sum() > len(ids) and len(moved := (is_listed & (ids != ours)).arg_true()):
            raise InputError(
                f"Sample {moved[0] + 1} is {shown(ids[moved[0]])} in {name}, but {shown(ours[moved[0]])} in "
                f"{storage.redact(sample_file)}, which has the same samples in another order. Give the "
                ".sample file that was written with the genotypes."
            )
