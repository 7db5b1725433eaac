"""The files of each phenotype's tests."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, cast

import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.cohort import Cohort
from hail_strat.data.settings import OutputSettings, Settings
from hail_strat.output import ssf, tables
from plink_adapter.outputs import Outputs
from plink_adapter.prefix import Prefix
from plink_adapter.writers import Md5Writer, p_value_column, write_bgzipped, write_chunks, write_table

LEADS = ".leads"


def expect(cohort: Cohort, settings: Settings, outputs: Outputs) -> None:
    """Check these files before the work. Their names are known only once the phenotypes are read."""
    kinds = [_assoc(settings.output), LEADS]
    if settings.output.ssf and cohort.phenotypes:
        ssf.check(cohort, settings)
        kinds += [ssf.TABLE, ssf.METADATA]
    outputs.expect(stem + kind for stem in _stems(cohort) for kind in kinds)


def jobs(analysis: Analysis) -> Iterator[Callable[[Outputs], None]]:
    writers = [_write_ssf, _write_assoc] if analysis.settings.output.ssf else [_write_assoc]
    for write in (*writers, _write_leads):
        for phenotype, stem in enumerate(_stems(analysis.cohort)):
            yield partial(write, analysis, phenotype, stem)


def suffixes(analysis: Analysis, phenotype: int) -> tuple[str, str]:
    """Of one phenotype's tests, and of its leads."""
    stem = _stems(analysis.cohort)[phenotype]
    return stem + _assoc(analysis.settings.output), stem + LEADS


def _stems(cohort: Cohort) -> list[str]:
    """For each phenotype, what stands between the prefix and the kind of file."""
    if not cohort.has_several_phenotypes:
        return ["" for _ in cohort.phenotypes]
    safe = [re.sub(r"[^\w.+-]", "_", phenotype.name)[:100] for phenotype in cohort.phenotypes]
    # Some file systems ignore letter case.
    folded = [name.casefold() for name in safe]
    uses = Counter(folded)
    return [f".{name}_{i + 1}" if uses[folded[i]] > 1 else f".{name}" for i, name in enumerate(safe)]


def _assoc(settings: OutputSettings) -> str:
    return ".assoc.gz" if settings.gzip else ".assoc"


def _write_assoc(analysis: Analysis, phenotype: int, stem: str, outputs: Outputs) -> None:
    settings = analysis.settings.output
    chunks = (
        _with_whole_counts(chunk) for chunk in tables.association_chunks(analysis, phenotype, p_value_column)
    )
    if settings.pfilter is not None:
        # By P as it is printed, so that the rows are those that a reader of the whole file would keep.
        passes = pl.col("P").cast(pl.String).cast(pl.Float64) <= settings.pfilter
        chunks = (chunk.filter(passes) for chunk in chunks)
    # Unfiltered files all hold the same text, and are published together or not at all.
    checks_text = phenotype == 0 or settings.pfilter is not None
    with outputs.open(stem + _assoc(settings)) as file:
        (write_bgzipped if settings.gzip else write_chunks)(file, chunks, checks_text=checks_text)


def _with_whole_counts(table: pl.DataFrame) -> pl.DataFrame:
    """MAC is a float, since dosages need not sum to a whole number. One that does is printed as such."""
    counts = pl.Series("MAC", table["MAC"].to_numpy(), nan_to_null=True)
    whole = counts.cast(pl.Int64)
    # Text takes several times as long to write.
    printed = whole if (whole == counts).all() else counts.cast(pl.String).str.strip_suffix(".0")
    return table.clone().replace_column(table.get_column_index("MAC"), printed)


def _write_leads(analysis: Analysis, phenotype: int, stem: str, outputs: Outputs) -> None:
    with outputs.open(stem + LEADS) as file:
        write_table(file, _with_whole_counts(tables.leads(analysis, phenotype, p_value_column)))


def _write_ssf(analysis: Analysis, phenotype: int, stem: str, outputs: Outputs) -> None:
    with outputs.open(stem + ssf.TABLE) as file:
        checksummed = Md5Writer(file)
        write_bgzipped(cast("IO[bytes]", checksummed), ssf.table_chunks(analysis, phenotype))
    name = Prefix(analysis.settings.output.prefix, ()).name + stem + ssf.TABLE
    with outputs.open(stem + ssf.METADATA) as file:
        text = ssf.metadata(analysis, phenotype, name, checksummed.digest.hexdigest())
        file.write(text.encode(errors="backslashreplace"))
