"""A cohort that needs the mixed model, with X, as hard calls, as dosages and as a MatrixTable."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pgenlib

import families
from cohorts import sample_table, write_fileset
from hail_sessions import imported

N_VARIANTS, N_ON_X = 3000, 100
#: A dosage is its call moved this far, which a .pgen stores exactly and still rounds to the call.
SHIFT = 1 / 16


@dataclass(frozen=True)
class RelatedStudy:
    """The prefixes of a .bed and a .pgen, and a table of two phenotypes."""

    calls: str
    dosages: str
    traits: pd.DataFrame

    def matrix_table(self, hl):
        """With the entry fields GT and DS."""
        mt = imported(hl, self.calls, n_partitions=2)
        count = mt.GT.n_alt_alleles()
        return mt.annotate_entries(DS=count + hl.if_else(count == 2, -SHIFT, SHIFT))


def write_related_study(folder):
    random = np.random.default_rng(0)
    cohort = families.sibships(random, N_VARIANTS, 20, 3, n_unrelated=141, n_chromosomes=3)
    calls, n_samples = cohort.dosages.astype(np.float32), len(cohort.family)
    is_male = np.arange(n_samples) % 2 == 0
    calls[-N_ON_X:, is_male] = 2 * (calls[-N_ON_X:, is_male] > 0)
    calls[random.random(calls.shape) < 0.01] = np.nan
    variants = pd.DataFrame(
        {
            "#CHROM": np.where(
                np.arange(N_VARIANTS) < N_VARIANTS - N_ON_X, cohort.chromosome.astype(str), "X"
            ),
            # On X, clear of the pseudoautosomal regions.
            "POS": 3_000_000 + np.arange(N_VARIANTS) % 1000 * 100_000,
            "ID": [f"v{number}" for number in range(N_VARIANTS)],
        }
    ).assign(REF="G", ALT="A")
    prefix = write_fileset(
        folder / "calls", calls, chromosome=variants["#CHROM"], bp_position=variants["POS"], sex=2 - is_male
    )

    dosages = np.nan_to_num(calls + np.where(calls == 2, -SHIFT, SHIFT), nan=-9).astype(np.float32)
    with pgenlib.PgenWriter(
        bytes(folder / "dosages.pgen"), n_samples, N_VARIANTS, dosage_present=True
    ) as pgen:
        pgen.append_dosages_batch(dosages)
    variants.to_csv(folder / "dosages.pvar", sep="\t", index=False)
    samples = sample_table(prefix, SEX=2 - is_male).rename(columns={"FID": "#FID"})
    samples.to_csv(folder / "dosages.psam", sep="\t", index=False)

    height, liability = (families.quantitative(random, cohort, 0.7) for _ in range(2))
    height[::13] = np.nan
    traits = sample_table(prefix, HEIGHT=height, ILL=families.cases(liability, 0.4))
    return RelatedStudy(prefix, str(folder / "dosages"), traits)


def assert_is_mixed(result, is_exact):
    """With a random effect that matters, and with every variant tested."""
    assert result.summary["test"] == {"HEIGHT": "linear mixed", "ILL": "logistic mixed"}
    for tested in result.associations.phenotypes:
        model = tested.mixed_model
        assert (model.is_exact, model.leaves_out, tested.scan.n_tested) == (is_exact, True, N_VARIANTS)
        assert model.heritability > 0.1
