"""From what the user gave to a `Study`. Everything that can be checked without a fit is checked here."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hail_strat.data import limits
from hail_strat.data.cohort import Cohort
from hail_strat.data.filter_counts import FilterCounts, listed
from hail_strat.data.genome import Genome
from hail_strat.data.settings import FilterSettings, ResourceSettings, Settings
from hail_strat.data.source import Readers, narrowed
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.interface import Input
from hail_strat.inputs.sources import count_samples, open_input
from hail_strat.pipeline import columns
from hail_strat.pipeline.given_axes import GivenAxes, read_given_model, with_given_scores
from hail_strat.pipeline.labels import having_labels
from hail_strat.pipeline.needed_variants import with_genotypes
from hail_strat.pipeline.planning import check_least_memory, plan
from hail_strat.pipeline.quality import QualityControl
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from hail_strat.support.option_rules import words
from plink_adapter import chromosomes
from plink_adapter.errors import InputError
from plink_adapter.lists import read_sample_list
from plink_adapter.sex import FEMALE, MALE
from plink_adapter.variant_lists import read_variant_list


@contextlib.contextmanager
def open_study(data: Any, settings: Settings) -> Iterator[tuple[Study, GivenAxes]]:
    """The study, and what ``--model`` or ``--eigenvec`` holds. Temporary data goes on leaving."""
    existing_axes = read_given_model(settings.projection)
    if settings.resources.memory is not None and (n_samples := count_samples(data)):
        check_least_memory(settings, n_samples)
    with contextlib.ExitStack() as stack:
        opened = columns.with_sex(stack.enter_context(open_input(data, settings)), settings.columns)
        progress.say(f"Read {opened.samples.height:,} samples and {len(opened.variants):,} variants.")
        filters = replace(settings.filters, chr_set=settings.filters.chr_set or opened.n_autosomes)
        genome, variants = _genome(opened, filters.chr_set), _filter_variants(opened, filters)
        opened = stack.enter_context(
            with_genotypes(opened, genome, variants.kept, existing_axes.model, settings)
        )
        with ThreadEngine(settings.resources.n_threads) as threads:
            cohort = _cohort(opened, genome, variants, settings, threads)
            existing_axes = with_given_scores(existing_axes, settings.projection, cohort.samples)
            stored = _genotypes(cohort, Readers(opened.readers.parts, None), threads)
            n_threads, spare_bytes = plan(settings, cohort, stored, existing_axes)
        # One reading serves every pass; `project` makes too few to gain from it.
        is_worth_copying = (
            opened.readers.cluster is None and not stored.is_mapped and settings.command != "project"
        )
        with ThreadEngine(n_threads) as threads:
            stored = replace(stored, engine=opened.readers.cluster or threads)
            is_copied = is_worth_copying and stored.n_bytes <= spare_bytes
            yield Study(cohort, stored, threads, settings.general.seed, is_copied), existing_axes


@contextlib.contextmanager
def reopened(cohort: Cohort, resources: ResourceSettings) -> Iterator[Genotypes]:
    """The genotypes of a run that has ended."""
    source = narrowed(cohort.source, cohort.variant_filters.kept)
    with source.reopen(resources) as readers, ThreadEngine(resources.n_threads) as threads:
        genotypes = _genotypes(cohort, readers, threads)
        genotypes.check_unchanged()
        yield genotypes
        genotypes.check_unchanged()


def _genotypes(cohort: Cohort, readers: Readers, threads: ThreadEngine) -> Genotypes:
    everything = Genotypes.of(readers.parts, readers.cluster or threads)
    return everything.select(samples=cohort.sample_filters.kept, variants=cohort.variant_filters.kept)


def _genome(opened: Input, chr_set: int | None) -> Genome:
    n_autosomes = chromosomes.count_autosomes(opened.variants.chromosome_names, chr_set)
    reading = chromosomes.describe_reading(n_autosomes, chr_set)
    return Genome(opened.variants, n_autosomes, reading, chr_set is None, opened.pseudoautosomal)


def _cohort(
    opened: Input, stored_genome: Genome, variants: FilterCounts, settings: Settings, threads: ThreadEngine
) -> Cohort:
    labels = columns.stored_labels(opened, settings.columns)
    samples = _filter_samples(opened, labels, settings.filters)
    everything = Genotypes.of(opened.readers.parts, opened.readers.cluster or threads)
    quality = QualityControl(everything, opened.samples, stored_genome, samples, variants, settings.quality)
    quality.filter_by_stated_info()
    quality.filter_samples()
    if samples.kept.sum() < 2 and settings.command != "project":
        cause = f" (removed: {listed(samples.removed)})" if samples.removed else ""
        raise InputError(
            f"There is one sample{cause}, and axes need at least two. To place it on saved axes, use project."
        )
    phenotypes, skipped = columns.phenotypes(
        opened, samples.kept, settings.columns, for_test=settings.command == "eigenstrat"
    )
    covariates = columns.covariates(opened, samples.kept, settings.columns, threads)
    limits.check_sizes(int(samples.kept.sum()), len(phenotypes), len(covariates.names))
    quality.filter_variants()
    return Cohort(
        source=opened.source,
        stored_samples=opened.samples,
        stored_variants=opened.variants,
        sample_filters=samples,
        variant_filters=variants,
        samples=opened.samples.filter(samples.kept),
        genome=replace(stored_genome, variants=opened.variants.filter(variants.kept)),
        phenotypes=phenotypes,
        covariates=covariates,
        labels=None if labels is None else labels.filter(samples.kept),
        skipped_phenotypes=skipped,
        is_imputed=everything.has_dosages or opened.variants.has_info,
    )


def _filter_samples(opened: Input, labels: pl.Series | None, settings: FilterSettings) -> FilterCounts:
    samples = opened.samples
    filters = FilterCounts.of(samples.height, opened.removed_samples)
    if settings.keep is not None:
        filters.keep(read_sample_list(settings.keep, samples), "--keep")
    if settings.remove is not None:
        filters.keep(~read_sample_list(settings.remove, samples, must_match=False), "--remove")
    if settings.keep_label is not None:
        filters.keep(having_labels(labels, settings.keep_label, "--keep-label"), "--keep-label")
    if (settings.keep_males or settings.keep_females) and not samples["SEX"].sum():
        raise InputError("No sample has a known sex, so none can be kept by it. Give --sex.")
    if settings.keep_males:
        filters.keep(samples["SEX"].to_numpy() == MALE, "--keep-males")
    if settings.keep_females:
        filters.keep(samples["SEX"].to_numpy() == FEMALE, "--keep-females")
    filters.require_some("No sample is left")
    return filters


def _filter_variants(opened: Input, settings: FilterSettings) -> FilterCounts:
    variants = opened.variants
    filters = FilterCounts.of(len(variants), opened.removed_variants)
    # A negative position is PLINK's mark for a variant to leave out.
    filters.keep(variants.flags(lambda chunk: chunk["BP"] >= 0, ["BP"]), "a negative position")
    for reason, is_left_out in opened.left_out.items():
        filters.keep(~is_left_out, reason)
    if (wanted := words(settings.chr)) is not None:
        is_wanted: np.ndarray = chromosomes.select(
            variants.chromosome_names, ",".join(wanted), settings.chr_set, xy_is_on_x=opened.xy_is_on_x
        )
        filters.keep(is_wanted[variants.chromosome_index], "--chr")
    if settings.extract is not None:
        filters.keep(read_variant_list(settings.extract, variants), "--extract")
    if settings.exclude is not None:
        filters.keep(~read_variant_list(settings.exclude, variants, must_match=False), "--exclude")
    filters.require_some("No variant is left")
    return filters
