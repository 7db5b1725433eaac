"""The mixed test of some phenotypes, a chromosome at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hail_strat.data.associations import MixedModel, TestedPhenotype
from hail_strat.methods.association import mixed
from hail_strat.pipeline import intercepts
from hail_strat.pipeline.intercepts import ScannedScores
from hail_strat.pipeline.kinship_variants import KinshipGenotypes
from hail_strat.pipeline.mixed_model import Segments
from hail_strat.pipeline.scanner import Models, Part, Scanner
from hail_strat.pipeline.strata import Stratum, strata
from hail_strat.support import progress


def scan_mixed(
    scanner: Scanner, numbers: Sequence[int], source: KinshipGenotypes, reason: str
) -> dict[int, TestedPhenotype]:
    progress.say(f"Fitting the mixed model, since {reason}.")
    study, fit = scanner.study, scanner.fit
    left_out = {"being_set_aside_by_the_fit": fit.left_out(keep_related=True)}
    if not scanner.settings.keep_related:
        left_out["being_a_duplicate"] = fit.roles.duplicates
    autosomes, *others = strata(study.cohort, fit, np.any(list(left_out.values()), axis=0))
    if not (models := scanner.null_models(numbers, autosomes)):
        return scanner.summarize(numbers, models, left_out)
    segments = Segments.of(study, source)
    with segments.kinship(study, fit, autosomes) as kinship:
        variances, scores = _scan_stratum(scanner, models, autosomes, segments, kinship)
        for stratum in others:
            if own := scanner.null_models(numbers, stratum):
                _scan_stratum(scanner, own, stratum, segments, kinship)
        tested = scanner.summarize(numbers, models, left_out)
        for number, fitted in zip(models, variances, strict=True):
            tested[number] = replace(tested[number], mixed_model=_record(reason, fitted, segments))
        if raised := intercepts.with_raised_lambda(tested, models):
            pruned = replace(kinship, matrix=kinship.matrix.without(~source.is_pruned))
            tested |= intercepts.with_intercepts(pruned, raised, scores, study.seed)
    return tested


def _scan_stratum(
    scanner: Scanner, models: Models, stratum: Stratum, segments: Segments, kinship: mixed.Kinship
) -> tuple[list[mixed.Variances], dict[int, ScannedScores]]:
    """Each stratum has variances of its own: what sex explains on X is noise on the autosomes."""
    study, numbers, plain = scanner.study, list(models), list(models.values())
    parts = [
        (Part.of(study, variants, models), segment)
        for variants, segment in segments.split(study.cohort, stratum.variants(study.cohort))
        if variants.any()
    ]
    # In the order of the input, in which they can share passes.
    parts.sort(key=lambda each: each[0].rows[[0]][0])
    groups = [mixed.VariantGroup(part.genotypes, segment) for part, segment in parts]
    variances = mixed.fit_variances(kinship, plain, study.seed)
    scores = {number: ScannedScores(model) for number, model in models.items()}

    def with_random_effects() -> Iterator[Part]:
        for group, own in mixed.with_random_effects(kinship, groups, plain, variances, study.seed):
            part, segment = parts[group]
            adjusted = {
                numbers[place]: model.with_relatives(kinship.relatives_in_families)
                for place, model in own.items()
            }
            if segment is not None:
                for number, model in adjusted.items():
                    scores[number].add(segment, model)
            yield part._replace(models=adjusted)

    scanner.scan(with_random_effects())
    return variances, scores


def _record(reason: str, variances: mixed.Variances, segments: Segments) -> MixedModel:
    return MixedModel(
        reason=reason,
        heritability=variances.heritability,
        heritability_error=variances.standard_error,
        family_share=variances.family_share,
        is_exact=variances.is_exact,
        leaves_out=segments.count > 1,
        n_variants=len(segments.of_variant),
    )
