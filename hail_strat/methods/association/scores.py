"""The score test of a tile of variants under one design, with the normal tail."""

from dataclasses import dataclass

import numpy as np

from hail_strat.kernels.regression import Adjusted
from hail_strat.methods.association.design import Design
from hail_strat.methods.association.statistics import Field, Note
from hail_strat.methods.association.variants import CenteredVariants, adjusted_dosages

#: A sum of squares that adjustment shrinks below this share is rounding error.
VANISHED = 1e-7
#: Variants that meet a precision matrix together: enough for the product not to wait on memory.
VARIANTS_PER_PRODUCT = 256


@dataclass(frozen=True)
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
            effective = information[:, None] * _variance_ratios(variants, design, adjusted)
            beta = adjusted.products / effective
            explained = beta * adjusted.products
            if first.is_logistic:
                # The weights fix the residuals' variance, where a linear model has to estimate it.
                dispersion = scales * table.response_totals / (first.residuals @ first.residuals)
                chi_square = explained / dispersion
                beta, standard_error = beta * first.spread, np.sqrt(dispersion / effective) * first.spread
                is_explained = adjusted.plain_sums[:, -1:] < 1e-3
            else:
                squares = scales * adjusted.squares
                chi_square = explained * (n - rank) / squares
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

    def statistics(self) -> np.ndarray:
        """float32 (n_variants, n_models, fields)."""
        n = self.variants.n_called[:, None]
        frequency = np.where(n > 0, self.variants.mean[:, None] / 2, np.nan)
        fields = n, frequency, self.beta, self.standard_error, self.chi_square, self.raw_chi_square, self.note
        statistics = np.empty((*self.beta.shape, len(Field)), np.float32)
        with np.errstate(over="ignore"):
            for field, values in zip(Field, fields, strict=True):
                statistics[..., field] = values
        return statistics


def _variance_ratios(variants: CenteredVariants, design: Design, adjusted: Adjusted) -> np.ndarray:
    """x'Px / x'x for each variant and model; 1 without a random effect."""
    effects = [model.random_effect for model in design.models]
    ratios = np.ones((len(variants.mean), len(effects)))
    for index, effect in enumerate(effects):
        if effect is not None:
            ratios[:, index] = effect.typical_ratio(variants.n_called)
    exact = [(i, e.samples, e.precision) for i, e in enumerate(effects) if e and e.precision is not None]
    if exact:
        root, everything = design.models[0].root_weights.astype(np.float32), np.arange(len(ratios))
        batches = adjusted_dosages(variants, design, adjusted.coefficients, everything, VARIANTS_PER_PRODUCT)
        for batch, dosages in batches:
            weighted = dosages[:, : len(root)] * root
            squares = np.einsum("ij,ij->i", weighted, weighted, dtype=np.float64)
            for index, samples, precision in exact:
                x = weighted.compress(samples, axis=1)
                ratios[batch, index] = np.einsum("ij,ij->i", x @ precision, x, dtype=np.float64) / squares
    return ratios
