"""Whether a run is within the limits, and how many threads its memory allows."""

from dataclasses import replace

import numpy as np

from hail_strat.data import limits
from hail_strat.data.model import Model
from hail_strat.data.options import Options
from hail_strat.genotypes.source import Genotypes
from hail_strat.kernels.calls import padded
from hail_strat.methods.standardized import count_calls
from hail_strat.support import progress
from plink_adapter.errors import InputError
from plink_adapter.fileset import Fileset

#: Variants spread over the input, whose calls show how much memory lists of missing ones take.
SAMPLED_VARIANTS = 128


def plan(
    command: str,
    options: Options,
    fileset: Fileset,
    genotypes: Genotypes,
    existing_axes: Model | np.ndarray | None,
    *,
    n_phenotypes: int,
    n_covariates: int,
    n_threads: int,
) -> limits.Job:
    """The job, on fewer threads if that makes it fit and the user named no number."""
    k = options.k if isinstance(options.k, int) else 20 if options.k == "auto" else 10
    width, n_variants = 96 if options.k == "auto" else padded(max(k, 10) + 2, 16), fileset.variants.height
    if isinstance(existing_axes, Model):
        width, k, n_variants = 0, len(existing_axes.eigenvalues), n_variants + 2 * len(existing_axes.mean)
    elif existing_axes is not None:
        width, k = 0, existing_axes.shape[1]
    job = limits.Job(
        n_tested=n_phenotypes if command == "eigenstrat" else 0,
        builds_graph=command in ("laplacian", "aims") or options.axes == "laplacian",
        n_samples=genotypes.n_samples,
        n_variants=genotypes.n_variants,
        k=k,
        n_phenotypes=n_phenotypes,
        n_covariates=n_covariates,
        n_threads=n_threads,
        n_stored_samples=fileset.samples.height,
        n_stored_variants=n_variants,
        text_bytes=int(fileset.variants.estimated_size() + fileset.samples.estimated_size()),
        missing_rate=0.0,
        is_streamed=len(fileset.parts) > 1 or not fileset.parts[0].is_mapped,
        has_dosages=genotypes.has_dosages,
        finds_relatives=bool(options.kinship) and command != "project",
        solver_width=width,
        forms_gram=options.solver == "exact",
        writes_gram=options.grm,
        panel_size=options.size or 0,
    )
    job.check_limits()
    if job.forms_gram and job.n_samples > limits.MAX_EXACT_SAMPLES:
        raise InputError(
            f"--solver exact takes at most {limits.MAX_EXACT_SAMPLES:,} samples, and there are "
            f"{job.n_samples:,}. Use --solver iterative."
        )
    if options.memory is not None:
        spread = np.unique(np.linspace(0, job.n_variants - 1, SAMPLED_VARIANTS).astype(np.int64))
        n_missing = count_calls(genotypes.select(variants=spread)).n_missing
        job = replace(job, missing_rate=float(n_missing.max()) / job.n_samples)
    allowed = limits.allowed_bytes(options.memory)
    while options.threads is None and job.n_threads > 1 and job.needed_bytes() > allowed:
        job = replace(job, n_threads=job.n_threads - 1)
    if job.n_threads < n_threads and job.needed_bytes() <= allowed:
        progress.say(f"Using {job.n_threads} of {n_threads} cores, to stay within memory.")
    return job
