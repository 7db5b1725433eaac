"""A mixed model that leaves one chromosome out, for linear and logistic null models alike.

The null model's standardized residuals z have a variance in proportion to V = a K + c H + e I, where K is
the kinship of the common variants and H the environment that a family shares. P is the inverse of V with the
predictors projected out, and a variant x has the score x'Pz. As in CARAT (Jiang et al. 2016) and LDAK-KVIK
(Hof and Speed 2025), K is not weighted for a logistic model.
"""

from collections.abc import Iterator, Sequence

from hail_strat.methods.association.mixed import exact, iterative
from hail_strat.methods.association.mixed.ascertainment import has_chosen_families, with_shared_genotypes
from hail_strat.methods.association.mixed.design import Piece, VariantGroup, has_residual_variance
from hail_strat.methods.association.mixed.kinship import Kinship
from hail_strat.methods.association.mixed.reml import NO_RANDOM_EFFECT, Variances
from hail_strat.methods.association.mixed.structure import is_inflated_by_structure
from hail_strat.methods.association.null_model import NullModel

__all__ = [
    "Kinship",
    "Piece",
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
    if not has_residual_variance(model):
        return Variances(NO_RANDOM_EFFECT, 0.0, nan, 0.0, kinship.is_exact)
    if has_chosen_families(kinship, model):
        return Variances(NO_RANDOM_EFFECT, nan, nan, 0.0, kinship.is_exact, has_chosen_families=True)
    return None


def with_random_effects(
    kinship: Kinship, groups: Sequence[VariantGroup], variances: Sequence[Variances], seed: int
) -> Iterator[Piece]:
    """The models with which to scan each group, in pieces of bounded size.

    Pieces come in any order. A phenotype with no variance to explain keeps its plain model.
    """
    solver = exact if kinship.is_exact else iterative
    corrected: dict[int, NullModel] = {}
    for piece in solver.with_random_effects(kinship, groups, variances, seed):
        for place, (phenotype, model) in enumerate(zip(piece.phenotypes, piece.models, strict=True)):
            if variances[phenotype].has_chosen_families and has_residual_variance(model):
                if id(model) not in corrected:
                    corrected[id(model)] = with_shared_genotypes(kinship, model)
                piece.models[place] = corrected[id(model)]
        yield piece
