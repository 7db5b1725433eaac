"""Each command, from an open cohort to its result."""

from collections.abc import Callable

from hail_strat.data.cohort import Cohort
from hail_strat.data.options import Options
from hail_strat.pipeline.association import associate, check_design
from hail_strat.pipeline.laplacian import fit_laplacian, with_components
from hail_strat.pipeline.pca import DEFAULT_K, fit_pca
from hail_strat.pipeline.project import fit_from_eigenvec, fit_from_model, screened_for_test
from hail_strat.result import Result
from hail_strat.support import progress


def _pca(cohort: Cohort, options: Options) -> Result:
    return Result("pca", options, cohort, fit_pca(cohort, options))


def _project(cohort: Cohort, options: Options) -> Result:
    return Result("project", options, cohort, fit_from_model(cohort, options))


def _laplacian(cohort: Cohort, options: Options) -> Result:
    fit = fit_laplacian(cohort, options)
    return Result("laplacian", options, with_components(cohort, fit), fit)


def _aims(cohort: Cohort, options: Options) -> Result:
    # Here, because it brings SciPy.
    from hail_strat.pipeline.aims import choose_panel

    fit, panel = choose_panel(cohort, options)
    return Result("aims", options, with_components(cohort, fit), fit, panel=panel)


def _eigenstrat(cohort: Cohort, options: Options) -> Result:
    most_axes = check_design(cohort, options)
    for phenotype in cohort.phenotypes[:10]:
        progress.say(f"Phenotype {phenotype.name}: {phenotype.coding}.")
    if options.model is not None:
        fit = screened_for_test(fit_from_model(cohort, options), cohort, options)
    elif options.eigenvec is not None:
        fit = screened_for_test(fit_from_eigenvec(cohort, options), cohort, options)
    elif options.axes == "laplacian":
        # An axis too weak to count as real can still confound.
        fit = fit_laplacian(cohort, options, least_k=1 if options.k else min(DEFAULT_K, most_axes))
        cohort = with_components(cohort, fit)
    else:
        fit = fit_pca(cohort, options, most_axes)
    if not cohort.phenotypes:
        progress.warn(
            "There is no phenotype, so nothing was tested. Add one with --pheno FILE, or in Python with "
            "phenotype=mt.height."
        )
    return Result(
        "eigenstrat", options, cohort, fit, associate(cohort, fit, options) if cohort.phenotypes else None
    )


COMMANDS: dict[str, Callable[[Cohort, Options], Result]] = {
    "pca": _pca,
    "eigenstrat": _eigenstrat,
    "project": _project,
    "laplacian": _laplacian,
    "aims": _aims,
}
