"""A mixed model that leaves one chromosome out, for linear and logistic null models alike.

The null model's standardized residuals z have a variance in proportion to V = a K + c H + e I, where K is
the kinship of the common variants and H the environment that a family shares. P is the inverse of V with the
predictors projected out, and a variant x has the score x'Pz. As in CARAT (Jiang et al. 2016) and LDAK-KVIK
(Hof and Speed 2025), K is not weighted for a logistic model.
"""

from collections.abc import Iterator, Sequence

from hail_strat.methods.association.mixed import exact, iterative
from hail_strat.methods.association.mixed.ascertainment import has_chosen_families, with_shared_genotypes
from hail_strat.methods.association.mixed.groups import GroupModels, VariantGroup
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import NO_RANDOM_EFFECT, Variances
from hail_strat.methods.association.mixed.structure import is_inflated_by_structure
from hail_strat.methods.association.null_model import NullModel

__all__ = [
    "GroupModels",
    "Kinship",
    "Variances",
    "VariantGroup",
    "fit_variances",
    "is_inflated_by_structure",
    "with_random_effects",
]


def fit_variances(kinship: Kinship, models: Sequence[NullModel], seed: int) -> list[Variances]:
    """Each phenotype's variance components under the whole kinship, by REML."""
    solver = exact if kinship.is_exact else iterative
    unfitted = [_without_fit(kinship, model) for model in models]
    to_fit = [model for model, known in zip(models, unfitted, strict=True) if known is None]
    fits = iter(solver.fit_variances(kinship, to_fit, seed) if to_fit else ())
    return [known or next(fits) for known in unfitted]


def _without_fit(kinship: Kinship, model: NullModel) -> Variances | None:
    nan = float("nan")
    if not model.residuals.any() or model.included.sum() <= model.basis.rank + 1:
        return Variances(NO_RANDOM_EFFECT, 0.0, nan, 0.0, kinship.is_exact)
    if has_chosen_families(kinship, model):
        return Variances(NO_RANDOM_EFFECT, nan, nan, 0.0, kinship.is_exact, has_chosen_families=True)
    return None


def with_random_effects(
    kinship: Kinship,
    groups: Sequence[VariantGroup],
    models: Sequence[NullModel],
    variances: Sequence[Variances],
    seed: int,
) -> Iterator[GroupModels]:
    """The models with which to scan each group, a few phenotypes at a time.

    Those without a random effect come first. One with no variance to explain keeps its plain model.
    """
    plain, fitted = {}, {}
    for phenotype, (model, own) in enumerate(zip(models, variances, strict=True)):
        if own.has_random_effect:
            fitted[phenotype] = model, own
        else:
            plain[phenotype] = with_shared_genotypes(kinship, model) if own.has_chosen_families else model
    if plain:
        yield from (GroupModels(number, plain) for number in range(len(groups)))
    if fitted:
        solver = exact if kinship.is_exact else iterative
        yield from solver.with_random_effects(kinship, groups, fitted, seed)
