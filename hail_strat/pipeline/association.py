"""The association test of a cohort: plain for each phenotype, unless it needs the mixed model."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from hail_strat.data.associations import Associations, TestedPhenotype
from hail_strat.data.fit import Fit
from hail_strat.data.limits import PHENOTYPES_PER_PASS
from hail_strat.data.settings import AssociationSettings
from hail_strat.methods.association import mixed
from hail_strat.pipeline import intercepts, mixed_model
from hail_strat.pipeline.intercepts import ScannedScores
from hail_strat.pipeline.kinship_variants import KinshipGenotypes
from hail_strat.pipeline.mixed_model import Segments
from hail_strat.pipeline.mixed_scan import scan_mixed
from hail_strat.pipeline.scanner import Part, Scanner
from hail_strat.pipeline.strata import Stratum, strata
from hail_strat.pipeline.study import Study
from hail_strat.support import progress
from hail_strat.support.batches import batches
from plink_adapter.errors import InputError

#: An error says why the genotypes cannot be had. None is for when the mixed model is ruled out.
KinshipSource = KinshipGenotypes | InputError | None


def associate(study: Study, fit: Fit, source: KinshipSource, settings: AssociationSettings) -> Associations:
    progress.say(f"Testing {study.cohort.n_variants:,} variants.")
    scanner, numbers = Scanner(study, fit, settings), range(len(study.cohort.phenotypes))
    reason = mixed_model.BY_FLAG if settings.mixed else None
    if settings.mixed is None:
        reason = mixed_model.why_relatives_need_it(study.cohort, fit)
    tested: dict[int, TestedPhenotype] = {}
    if reason is None:
        if isinstance(source, InputError):
            message = f"The test is plain, with no check of whether it should be mixed. {source}"
            progress.warn(message, lead=True)
        for batch in batches(numbers, PHENOTYPES_PER_PASS):
            tested |= _scan_plain(scanner, batch, source)
        reason = mixed_model.BY_STRUCTURE
    for rest in batches([number for number in numbers if number not in tested], PHENOTYPES_PER_PASS):
        if not isinstance(source, KinshipGenotypes):
            raise InputError(f"The mixed model is needed, since {reason}. {source}")
        tested |= scan_mixed(scanner, rest, source, reason)
    in_order = [tested[number] for number in numbers]
    return Associations(scanner.statistics, in_order, study.tested_genotypes.has_dosages)


def _scan_plain(
    scanner: Scanner, numbers: Sequence[int], source: KinshipSource
) -> dict[int, TestedPhenotype]:
    """Passes over the phenotypes that turn out to need the mixed model."""
    study, left_out = scanner.study, scanner.fit.left_out(scanner.settings.keep_related)
    autosomes, *others = strata(study.cohort, scanner.fit, left_out)
    models = scanner.null_models(numbers, autosomes)
    if models and scanner.settings.mixed is None and isinstance(source, KinshipGenotypes):
        with _pruned_kinship(scanner, source, autosomes) as kinship:
            verdicts = mixed.is_inflated_by_structure(kinship, list(models.values()), study.seed)
        is_inflated = dict(zip(models, verdicts, strict=True))
        numbers = [number for number in numbers if not is_inflated.get(number)]
        models = {number: model for number, model in models.items() if not is_inflated[number]}
    for stratum in (autosomes, *others):
        own = models if stratum is autosomes else scanner.null_models(numbers, stratum)
        scanner.scan([Part.of(study, stratum.variants(study.cohort), own)])
    tested = scanner.summarize(numbers, models, {"being_set_aside_by_the_fit": left_out})
    if not (raised := intercepts.with_raised_lambda(tested, models)):
        return tested
    if not isinstance(source, KinshipGenotypes):
        return tested | intercepts.without_intercepts(raised, intercepts.NO_KINSHIP)
    scores = {number: ScannedScores(models[number]).add(None, models[number]) for number in raised}
    with _pruned_kinship(scanner, source, autosomes) as kinship:
        return tested | intercepts.with_intercepts(kinship, raised, scores, study.seed)


def _pruned_kinship(
    scanner: Scanner, source: KinshipGenotypes, stratum: Stratum
) -> AbstractContextManager[mixed.Kinship]:
    return Segments.of(scanner.study, source.pruned()).kinship(scanner.study, scanner.fit, stratum)
