"""The score test of a tile of variants under one design, with the normal tail."""

import numpy as np

from hail_strat.kernels.calls import Tile
from hail_strat.kernels.regression import Adjusted
from hail_strat.methods.association.called_relatives import missing_call_factors
from hail_strat.methods.association.counts import dosage_r2, minor_allele_counts
from hail_strat.methods.association.design import Design
from hail_strat.methods.association.statistics import Field, Note
from hail_strat.methods.association.variants import CenteredVariants, adjusted_dosages
from plink_adapter.frozen import frozen

#: A sum of squares that adjustment shrinks below this share is rounding error.
VANISHED = 1e-7
#: Variants that meet a precision matrix together: enough for the product not to wait on memory.
VARIANTS_PER_PRODUCT = 256
#: From these chi-squares on, a variant has its own x'Px even where all are alike, and has it in full.
NOTABLE, SUGGESTIVE = 5.0, 12.0


@frozen
class Scores:
    """Each variant over exactly the samples with a call. Arrays are (n_variants, n_models).

    Later steps write better values into ``beta``, ``standard_error`` and ``chi_square``.
    """

    variants: CenteredVariants
    design: Design
    adjusted: Adjusted
    #: (n_variants,): x'x, where x is the adjusted, weighted dosage.
    information: np.ndarray
    beta: np.ndarray
    standard_error: np.ndarray
    chi_square: np.ndarray
    raw_chi_square: np.ndarray
    note: np.ndarray

    @classmethod
    def of(cls, variants: CenteredVariants, design: Design) -> "Scores":
        table, first = design.table, design.models[0]
        adjusted = table.adjust(variants.products, variants.missing)
        n, rank = variants.n_called[:, None], adjusted.rank[:, None]
        dosage_squares, plain = variants.sum_of_squares[:, None], slice(table.n_responses)
        weighted = variants.sum_of_squares
        if first.is_weighted:
            weighted = variants.weighted_squares(adjusted.plain_sums[:, -1])
        information = weighted - adjusted.explained
        scales = np.array([m.random_effect.scale if m.random_effect else 1.0 for m in design.models])
        with np.errstate(all="ignore"):
            squares = scales * adjusted.squares
            if first.is_logistic:
                # The weights fix the residuals' variance, where a linear model has to estimate it.
                dispersion = scales * table.response_totals / (first.residuals @ first.residuals)
            else:
                dispersion = squares / (n - rank)
            unscaled = adjusted.products**2 / (information[:, None] * dispersion)
            ratios = _variance_ratios(variants, design, adjusted, unscaled)
            effective, chi_square = information[:, None] * ratios, unscaled / ratios
            beta = adjusted.products / effective
            if first.is_logistic:
                beta, standard_error = beta * first.spread, np.sqrt(dispersion / effective) * first.spread
                is_explained = adjusted.plain_sums[:, -1:] < 1e-3
            else:
                explained = beta * adjusted.products
                standard_error = np.sqrt(np.maximum(squares - explained, 0) / (n - rank - 1) / effective)
                is_explained = squares <= 1e-10 * design.total_squares

            phenotype_squares = (adjusted.plain_squares - adjusted.plain_sums**2 / n)[:, plain]
            plain_products = variants.products[:, table.n_basis + table.n_responses :][:, plain]
            raw = n * plain_products**2 / (dosage_squares * phenotype_squares)
        reasons = {
            Note.NO_CALLS: n == 0,
            Note.CONSTANT_GENOTYPE: dosage_squares < 1e-9,
            Note.CONSTANT_PHENOTYPE: phenotype_squares <= 1e-10 * table.plain_totals[plain],
            Note.TOO_FEW_SAMPLES: n < rank + 2,
            Note.PHENOTYPE_EXPLAINED_BY_COVARIATES: is_explained,
            Note.GENOTYPE_EXPLAINED_BY_COVARIATES: information[:, None] <= VANISHED * dosage_squares,
        }
        note = np.select(
            [np.broadcast_to(flags, beta.shape) for flags in reasons.values()], list(reasons), Note.NONE
        )
        raw[reasons[Note.CONSTANT_GENOTYPE] | reasons[Note.CONSTANT_PHENOTYPE]] = np.nan
        for values in (beta, standard_error, chi_square):
            values[note != Note.NONE] = np.nan
        return cls(variants, design, adjusted, information, beta, standard_error, chi_square, raw, note)

    def statistics(self, tile: Tile) -> np.ndarray:
        """float32 (n_variants, n_models, fields)."""
        variants, design, n = self.variants, self.design, self.variants.n_called[:, None]
        centered_sums = self.adjusted.plain_sums[:, : len(design.models)]
        fields = {
            Field.N: n,
            Field.A1_FREQUENCY: np.where(n > 0, variants.mean[:, None] / 2, np.nan),
            Field.BETA: self.beta,
            Field.STANDARD_ERROR: self.standard_error,
            Field.CHI_SQUARE: self.chi_square,
            Field.RAW_CHI_SQUARE: self.raw_chi_square,
            Field.NOTE: self.note,
            Field.PHENOTYPE_SUM: centered_sums + n * design.phenotype_means,
            Field.MINOR_ALLELE_COUNT: minor_allele_counts(tile, variants, design)[:, None],
            Field.DOSAGE_R2: dosage_r2(tile, variants, design)[:, None],
        }
        statistics = np.empty((*self.beta.shape, len(Field)), np.float32)
        with np.errstate(over="ignore"):
            for field, values in fields.items():
                statistics[..., field] = values
        return statistics


def _variance_ratios(
    variants: CenteredVariants, design: Design, adjusted: Adjusted, unscaled: np.ndarray
) -> np.ndarray:
    """x'Px / x'x for each variant and model, which divides its ``unscaled`` chi-square."""
    ratios, needs_own, precisions = np.ones(unscaled.shape), np.zeros(unscaled.shape, bool), {}
    of_typical, of_own = missing_call_factors(variants, design)
    for index, model in enumerate(design.models):
        if effect := model.random_effect:
            ratios[:, index] = effect.typical_ratio(variants.n_called) * of_typical[:, index]
            samples = effect.samples
            if effect.precision is not None:
                precisions[index] = effect.precision
                least = NOTABLE if effect.precision.is_uniform else 0
                needs_own[:, index] = unscaled[:, index] >= least * ratios[:, index]
    if not precisions:
        return ratios
    root, chosen = design.models[0].root_weights.astype(np.float32), np.flatnonzero(needs_own.any(axis=1))
    for batch, dosages in adjusted_dosages(
        variants, design, adjusted.coefficients, chosen, VARIANTS_PER_PRODUCT
    ):
        x = (dosages[:, : len(root)] * root).compress(samples, axis=1)
        squares = np.einsum("ij,ij->i", x, x, dtype=np.float64)
        shared: dict[object, np.ndarray] = {}
        for index, precision in precisions.items():
            own = precision.approximate_forms(x, shared) / squares
            if (is_hit := unscaled[batch, index] > SUGGESTIVE * own).any():
                own[is_hit] = precision.forms(x[is_hit]) / squares[is_hit]
            own *= of_own[batch, index]
            ratios[batch, index] = np.where(needs_own[batch, index], own, ratios[batch, index])
    return ratios
