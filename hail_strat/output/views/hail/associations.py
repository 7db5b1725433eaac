"""The tests as a Hail Table, from files that the workers write."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import hail as hl
import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.associations import Associations
from hail_strat.data.pieces import ROW_BYTES
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.hail.folders import for_hail, lasting_folder
from hail_strat.inputs.hail.row_keys import NO_RSID
from hail_strat.inputs.hail.session import chosen_engine
from hail_strat.methods.association.statistics import Field, Note
from hail_strat.output import avro
from hail_strat.output.views.hail.tables import keyed_by_row, source_of
from plink_adapter.chromosomes import Chromosome

#: Of the statistics that a task holds to write one partition.
MAX_PARTITION_BYTES = 32 << 20


def assoc(analysis: Analysis) -> Any:
    """The tests by locus and alleles. With several phenotypes each field is an array, as in Hail's own."""
    assert analysis.associations is not None
    cohort, tests, source = analysis.cohort, analysis.associations, source_of(analysis)
    unused = {
        Field.DOSAGE_R2: not cohort.is_imputed,
        Field.PHENOTYPE_SUM: all(tested.n_cases is None for tested in tests.phenotypes),
    }
    fields = [field for field in Field if not unused.get(field)]
    folder = lasting_folder()
    names, as_read = _written(analysis, tests, fields, folder), for_hail(folder)
    table = hl.import_avro([f"{as_read}/{name}" for name in names])
    table = table.annotate(line=table.line.split("\t"))
    contig, position, alleles, rsid = (table.line[place] for place in range(4))
    table = table.select(
        **({"rsid": hl.or_missing((rsid != NO_RSID) & (rsid != ""), rsid)} if source.has_rsid else {}),
        contig=contig,
        position=hl.int32(position),
        alleles=alleles,
        **_values(table, tests, fields, cohort.has_several_phenotypes),
    )
    phenotypes = [phenotype.name for phenotype in cohort.phenotypes]
    return keyed_by_row(analysis, table).annotate_globals(phenotypes=hl.literal(phenotypes))


def _values(table: Any, tests: Associations, fields: list[Field], as_arrays: bool) -> dict[str, Any]:
    """Hail's twins of the columns of P.assoc."""

    def each(function: Callable[..., Any], *given: Field | list[Any]) -> Any:
        """Of each phenotype's value of some fields, and its item of some lists."""
        texts = [item for item in given if isinstance(item, Field)]
        lists = [item for item in given if not isinstance(item, Field)]

        def of(*items: Any) -> Any:
            return function(*map(_number, items[: len(texts)]), *items[len(texts) :])

        if not as_arrays:
            return of(*(table[field.name] for field in texts), *(items[0] for items in lists))
        return hl.zip(*(table[field.name].split(",") for field in texts), *map(hl.literal, lists)).starmap(of)

    values = {
        "n": each(hl.int32, Field.N),
        "alt_frequency": each(hl.float64, Field.A1_FREQUENCY),
        "beta": each(hl.float64, Field.BETA),
        "standard_error": each(hl.float64, Field.STANDARD_ERROR),
    }
    for suffix, field, inflations in (
        ("", Field.CHI_SQUARE, [tested.scan.adjusted for tested in tests.phenotypes]),
        ("_raw", Field.RAW_CHI_SQUARE, [tested.scan.raw for tested in tests.phenotypes]),
    ):
        factors = [float(inflation.factor) if inflation.factor > 1 else 1.0 for inflation in inflations]
        values[f"chi_sq_stat{suffix}"] = each(hl.float64, field)
        values[f"p_value{suffix}"] = each(lambda chi: hl.pchisqtail(chi, 1), field)
        values[f"p_value{suffix}_gc"] = each(lambda chi, by: hl.pchisqtail(chi / by, 1), field, factors)
    notes = hl.literal([note.name.lower() if note else None for note in Note])
    values["note"] = each(lambda note: notes[hl.int32(note)], Field.NOTE)
    values["mac"] = each(hl.float64, Field.MINOR_ALLELE_COUNT)
    if Field.DOSAGE_R2 in fields:
        values["info"] = each(hl.float64, Field.DOSAGE_R2)
    if Field.PHENOTYPE_SUM in fields:
        has_cases = [tested.n_cases is not None for tested in tests.phenotypes]
        values["n_cases"] = each(_n_cases, Field.PHENOTYPE_SUM, has_cases)
        values["n_controls"] = each(
            lambda n, *rest: hl.int32(n) - _n_cases(*rest), Field.N, Field.PHENOTYPE_SUM, has_cases
        )
    return values


def _number(text: Any) -> Any:
    return hl.or_missing(~text.startswith(avro.MISSING), hl.float64(hl.float32(text)))


def _n_cases(total: Any, has_cases: Any) -> Any:
    return hl.or_missing(has_cases, hl.int32(hl.or_else(total, 0.0) + 0.5))


def _written(analysis: Analysis, tests: Associations, fields: list[Field], folder: str) -> list[str]:
    """The names of the files, which the cluster writes if it holds the statistics."""
    resources, files = analysis.settings.resources, list(_files(analysis, tests, fields, folder))
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(chosen_engine(resources)) if tests.statistics.is_shared else None
        engine = cluster or stack.enter_context(ThreadEngine(resources.n_threads))
        engine.scatter(files).map(avro.TestFile.write)
    return [file.location.rpartition("/")[2] for file in files]


def _files(
    analysis: Analysis, tests: Associations, fields: list[Field], folder: str
) -> Iterator[avro.TestFile]:
    cohort, keys, first = analysis.cohort, source_of(analysis).rows, 0
    n_phenotypes, is_haploid = len(tests.phenotypes), cohort.genome.on(Chromosome.Y, Chromosome.MT)
    step = max(1, MAX_PARTITION_BYTES // (ROW_BYTES * n_phenotypes))
    for extent, stored in zip(keys.extents, keys.spans, strict=True):
        kept = np.flatnonzero(cohort.variant_filters.kept[stored])
        for lines in (kept[start : start + step] for start in range(0, len(kept), step)):
            span, is_line = slice(first, first + len(lines)), np.zeros(lines[-1] + 1, bool)
            is_line[lines], first = True, span.stop
            yield avro.TestFile(
                f"{folder}/{span.start}.avro",
                span,
                extent,
                np.packbits(is_line),
                np.packbits(is_haploid[span]),
                tests.statistics.pieces(span),
                n_phenotypes,
                fields,
            )
