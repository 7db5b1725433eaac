"""Whether a run fits in memory, and on how many threads. Neither changes a result."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from hail_strat.data import limits
from hail_strat.data.cohort import Cohort
from hail_strat.data.settings import Settings
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import Counts, padded
from hail_strat.methods.gram_norm import AFFORDABLE_GRAM_SAMPLES
from hail_strat.methods.standardized import count_calls
from hail_strat.pipeline.given_axes import GivenAxes
from hail_strat.pipeline.graph import count_landmarks
from hail_strat.pipeline.memory import Job, allowed_bytes, spare_bytes
from hail_strat.support import progress
from plink_adapter.errors import InputError
from plink_adapter.variant_table import MAX_HELD_VARIANTS

#: Variants spread over the input, whose calls show how many are common and how many calls are missing.
SAMPLED_VARIANTS = 512


def plan(settings: Settings, cohort: Cohort, genotypes: Genotypes, given: GivenAxes) -> tuple[int, int]:
    """The threads to use, fewer if that makes the job fit and no number was named; and the bytes to spare."""
    job, resources = _job(settings, cohort, genotypes, given), settings.resources
    if settings.axes.solver == "exact" and job.n_samples > limits.MAX_EXACT_SAMPLES:
        raise InputError(
            f"--solver exact takes at most {limits.MAX_EXACT_SAMPLES:,} samples, and there are "
            f"{job.n_samples:,}. Use --solver iterative."
        )
    if len(spread := sampled_variants(settings, job.n_variants)):
        job = _with_sampled_calls(job, count_calls(genotypes.select(variants=spread)), settings)
    allowed = allowed_bytes(resources.memory)
    while resources.threads is None and job.n_threads > 1 and job.needed_bytes() > allowed:
        job = replace(job, n_threads=job.n_threads - 1)
    spare = spare_bytes(job.needed_bytes(), resources.memory)
    if job.n_threads < resources.n_threads:
        progress.say(f"Using {job.n_threads} of {resources.n_threads} cores, to stay within memory.")
    return job.n_threads, spare


def sampled_variants(settings: Settings, n_variants: int) -> np.ndarray:
    """Those that `plan` reads: none where the worst case plainly fits."""
    is_in_doubt = settings.resources.memory is not None or n_variants > MAX_HELD_VARIANTS
    return np.unique(np.linspace(0, n_variants - 1, SAMPLED_VARIANTS if is_in_doubt else 0).astype(np.int64))


def check_least_memory(settings: Settings, n_stored_samples: int) -> None:
    """Refuse a ``--memory`` that these samples exceed, whatever the variants and the filters prove to be."""
    filters, quality = settings.filters, settings.quality
    choices = filters.keep, filters.remove, filters.keep_label, quality.mind
    has_all = all(each is None for each in choices) and not (filters.keep_males or filters.keep_females)
    sizes: dict[str, Any] = dict.fromkeys((field.name for field in fields(Job)), 0)
    least = replace(
        Job(**sizes),
        n_samples=n_stored_samples if has_all else 1,
        n_stored_samples=n_stored_samples,
        n_threads=settings.resources.threads or 1,
        k=settings.axes.fixed_k or 0,
        finds_relatives=settings.screening.kinship and settings.screens,
    ).needed_bytes()
    if least > (allowed := allowed_bytes(settings.resources.memory)):
        raise InputError(
            f"This run needs more than {least // limits.MB:,} MB of memory, and --memory allows "
            f"{allowed // limits.MB:,} MB. Allow more."
        )


def _job(settings: Settings, cohort: Cohort, genotypes: Genotypes, given: GivenAxes) -> Job:
    axes, n_samples = settings.axes, cohort.n_samples
    k = 20 if axes.k == "auto" else 10 if axes.k is None else axes.k
    solver_width = 96 if axes.k == "auto" else padded(max(k, 10) + 2, 16)
    n_modelled = 0
    if given.model is not None:
        k, n_modelled = len(given.model.eigenvalues), len(given.model.mean)
    elif given.scores is not None:
        k = given.scores.shape[1]
    if given.saved is not None:
        n_modelled = max(n_modelled, given.saved.variants.height)
    may_fit_few = n_samples <= AFFORDABLE_GRAM_SAMPLES or settings.fits_some_samples
    gram_side = min(n_samples, AFFORDABLE_GRAM_SAMPLES) if may_fit_few and axes.solver == "auto" else 0
    # The principal axes under a graph are always found iteratively.
    may_form_gram = settings.fits_axes and not settings.builds_graph
    return Job(
        n_samples=n_samples,
        n_variants=cohort.n_variants,
        n_common=cohort.n_variants if settings.screens else 0,
        n_modelled=n_modelled,
        k=k,
        n_phenotypes=len(cohort.phenotypes),
        n_tested=len(cohort.phenotypes) if settings.command == "eigenstrat" else 0,
        n_binary=sum(phenotype.is_binary for phenotype in cohort.phenotypes),
        n_covariates=len(cohort.covariates.names),
        n_threads=settings.resources.n_threads,
        n_stored_samples=cohort.stored_samples.height,
        n_stored_variants=len(cohort.stored_variants),
        text_bytes=cohort.stored_variants.held_bytes + int(cohort.stored_samples.estimated_size()),
        missing_rate=0.0,
        is_streamed=len(genotypes.parts) > 1 or not genotypes.parts[0].is_mapped,
        has_dosages=genotypes.has_dosages,
        finds_relatives=settings.screening.kinship and settings.screens,
        may_be_mixed=settings.association.mixed is not False,
        solver_width=solver_width if settings.fits_axes else 0,
        gram_side=(n_samples if axes.solver == "exact" else gram_side) if may_form_gram else 0,
        writes_gram=settings.output.grm,
        n_landmarks=count_landmarks(n_samples, settings.graph) if settings.builds_graph else 0,
        panel_size=settings.panel.size or 0,
    )


def _with_sampled_calls(job: Job, counts: Counts, settings: Settings) -> Job:
    share = float(np.mean((counts.maf > 0) & (counts.maf >= settings.screening.min_maf)))
    # Three standard errors up; a panel counts the calls of every candidate.
    share = 1.0 if job.panel_size else min(1.0, share + 3 * np.sqrt((share + 0.002) / SAMPLED_VARIANTS))
    return replace(
        job, n_common=int(share * job.n_common), missing_rate=float(counts.n_missing.max()) / job.n_samples
    )
