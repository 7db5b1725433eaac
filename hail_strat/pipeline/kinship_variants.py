"""The genotypes that give the mixed model its kinship: those of the fit, whatever variants are tested."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from hail_strat.data.fit import KinshipVariants
from hail_strat.genotypes.source import Genotypes
from hail_strat.inputs.hail_objects import origin_of
from hail_strat.pipeline.screening import Screening
from hail_strat.pipeline.study import Study
from plink_adapter import storage

#: Pruned variants tag less of each effect, which costs power, so they serve only beyond this many.
MAX_UNPRUNED_VARIANTS = 100_000
#: The calls of this many variants, spread over the genome, show whether a fileset is still the same.
CHECKED_VARIANTS = 256


@dataclass(frozen=True)
class KinshipGenotypes:
    """Of the cohort's samples. ``contigs`` names each variant's chromosome."""

    genotypes: Genotypes
    contigs: pl.Series
    is_pruned: np.ndarray

    def pruned(self) -> "KinshipGenotypes":
        flags = self.is_pruned
        return KinshipGenotypes(
            self.genotypes.select(variants=flags), self.contigs.filter(flags), flags[flags]
        )


def choose_kinship_variants(study: Study, screening: Screening) -> KinshipVariants:
    rows = screening.common if len(screening.common) <= MAX_UNPRUNED_VARIANTS else screening.variants
    # Each part's first file holds its genotypes.
    files = [storage.absolute(next(iter(part.values()))) for part in study.cohort.source.files]
    checksum = checksum_of(study.genotypes.select(variants=rows))
    return KinshipVariants(
        rows,
        np.isin(rows, screening.variants),
        checksum,
        files,
        study.cohort.source.reading,
        origin_of(study.cohort.source),
    )


def own_genotypes(study: Study, variants: KinshipVariants) -> KinshipGenotypes:
    genome = study.cohort.genome
    contigs = genome.contig_names.gather(genome.variants.chromosome_index[variants.rows])
    return KinshipGenotypes(study.genotypes.select(variants=variants.rows), contigs, variants.is_pruned)


<<<<<<< HEAD
@contextlib.contextmanager
def saved_genotypes(
    study: Study, saved: SavedFit, sample_rows: np.ndarray, resources: ResourceSettings
) -> Iterator[KinshipGenotypes | InputError]:
    """From the run's input if it is laid out as the fit's; else from the fit's; else wherever it has them.

    ``sample_rows`` is the fit's row for each of the cohort's samples. Where the genotypes are not to be had,
    this gives the error, since the test may do without them.
    """
    variants = saved.fit.kinship_variants
    assert variants is not None
    with contextlib.ExitStack() as stack:
        if has_same_rows(study.cohort.stored_variants, saved):
            genotypes = _in_input(study, saved.stored_rows, resources, stack)
        else:
            try:
                # A sample that the fit lacks is not tested, so any other can hold its place.
                genotypes = _reopen(study, saved, resources, stack).select(samples=sample_rows.clip(0))
            except InputError as error:
                cause, found = error, _find_in_input(study, saved, resources, stack)
                if found is None and variants.origin is not None:
                    try:
                        found = _open_origin(study, saved, resources, stack).select(
                            samples=sample_rows.clip(0)
                        )
                    except InputError as error:
                        cause = error
                if found is None:
                    yield _unavailable(saved, cause)
                    return
                genotypes = found
        yield KinshipGenotypes(genotypes, saved.variants["CHR"], variants.is_pruned)
        genotypes.check_unchanged()


def has_same_rows(variants: VariantTable, saved: SavedFit) -> bool:
    if saved.stored_rows.max() >= len(variants):
        return False
    return variants.take(saved.stored_rows, _IDENTITY).equals(saved.variants.select(_IDENTITY))


def _reopen(
    study: Study, saved: SavedFit, resources: ResourceSettings, stack: contextlib.ExitStack
) -> Genotypes:
    """The fit's own genotypes at the kinship's variants, with its samples in its order."""
    cause = InputError("They were not in a file.")
    if saved.places:
        cause = InputError(f"{storage.redact(saved.places[0][0])} does not exist any more.")
    for files in saved.places:
        try:
            if storage.exists(files[0]):
                return _open_files(study, saved, files, resources.n_threads)
        except InputError as error:
            cause = error
    if saved.places or saved.cohort is None:
        raise cause
    return _read_again(study, saved.cohort, saved.stored_rows, resources, stack)


def _in_input(
    study: Study, rows: np.ndarray, resources: ResourceSettings, stack: contextlib.ExitStack
) -> Genotypes:
    """These stored variants, which the run's filters need not have kept, nor its source exported."""
    cohort = study.cohort
    if isinstance(cohort.source, Selective) and not cohort.variant_filters.kept[rows].all():
        return _read_again(study, cohort, rows, resources, stack)
    return study.before_variant_filters.select(variants=rows)


def _read_again(
    study: Study, cohort: Cohort, rows: np.ndarray, resources: ResourceSettings, stack: contextlib.ExitStack
) -> Genotypes:
    is_needed = np.zeros(len(cohort.stored_variants), bool)
    is_needed[rows] = True
    readers = stack.enter_context(
        narrowed(cohort.source, is_needed, is_shared_by_runs=True).reopen(resources)
    )
    everything = Genotypes.of(readers.parts, readers.cluster or study.threads)
    return everything.select(samples=cohort.sample_filters.kept, variants=rows)


def _open_files(study: Study, saved: SavedFit, files: list[str], n_threads: int) -> Genotypes:
    assert saved.fit.kinship_variants is not None
    given = GenotypeFiles.of(files, **saved.fit.kinship_variants.reading)
    if given.sample is not None and not storage.exists(given.sample):
        # It may have moved with the genotypes, beside which it is looked for.
        given = replace(given, sample=None)
    fileset = open_fileset(given, n_threads, with_ids(saved.variants["SNP"]))
    name = storage.redact(files[0]) + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    samples = find(*(joined(table["FID"], table["IID"]) for table in (saved.samples, fileset.samples)))
    if (samples >= 0).all() and has_same_rows(fileset.variants, saved):
        engine = study.threads if FORMATS[given.format].is_sequential else study.stored.engine
        everything = Genotypes.of(fileset.parts, engine)
        genotypes = everything.select(samples=samples, variants=saved.stored_rows)
        if _checksum(genotypes) == saved.fit.kinship_variants.checksum:
            progress.say(f"Reading the variants of the kinship from {name}.")
            return genotypes
    raise InputError(f"The samples, variants or calls of {name} have changed since the fit.")


def _open_origin(
    study: Study, saved: SavedFit, resources: ResourceSettings, stack: contextlib.ExitStack
) -> Genotypes:
    """As `_reopen`, from the stored data behind a MatrixTable that did not outlive its session."""
    kinship = saved.fit.kinship_variants
    assert kinship is not None
    assert kinship.origin is not None
    opened = stack.enter_context(open_origin(kinship.origin, saved.variants["BP"], resources))
    samples = find(*(joined(table["FID"], table["IID"]) for table in (saved.samples, opened.samples)))
    if (samples >= 0).all() and (rows := _rows_in(opened.variants, study, saved)) is not None:
        everything = Genotypes.of(opened.readers.parts, opened.readers.cluster or study.threads)
        genotypes = everything.select(samples=samples, variants=rows)
        if _checksum(genotypes) == kinship.checksum:
            progress.say(f"Reading the variants of the kinship from {kinship.origin.name}.")
            return genotypes
    raise InputError(
        f"The samples, variants or calls of {kinship.origin.name} are not those that were fitted."
    )


def _find_in_input(
    study: Study, saved: SavedFit, resources: ResourceSettings, stack: contextlib.ExitStack
) -> Genotypes | None:
    rows = _rows_in(study.cohort.stored_variants, study, saved)
    return None if rows is None else _in_input(study, rows, resources, stack)


def _rows_in(variants: VariantTable, study: Study, saved: SavedFit) -> np.ndarray | None:
    """Of the kinship's variants, in their order; None if any is absent."""
    genome = study.cohort.genome
    matches = match_to_genome(
        saved.variants, Genome(variants, genome.n_autosomes, "", genome.is_assumed_human)
    )
    is_complete = len(matches.in_model) == saved.variants.height
    return matches.in_cohort[np.argsort(matches.in_model)] if is_complete else None


def _checksum(genotypes: Genotypes) -> int:
=======
def checksum_of(genotypes: Genotypes) -> int:
>>>>>>> mixed
    spread = np.unique(np.linspace(0, genotypes.n_variants - 1, CHECKED_VARIANTS).astype(np.int64))
    packed = genotypes.select(variants=spread).collect().packed
    # The last byte of a row may be part padding.
    return zlib.crc32(packed[:, : genotypes.n_samples // 4].tobytes())
