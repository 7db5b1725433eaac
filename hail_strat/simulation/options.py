"""What can be asked of the simulator."""

from dataclasses import fields

from hail_strat.support.option_rules import check_values, flag_of, option
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen

PAPER_DESIGNS = ("moderate", "extreme", "admixed")
DESIGNS = (*PAPER_DESIGNS, "populations", "ring")
BALDING_NICHOLS = (*PAPER_DESIGNS, "populations")
RING_DEMES = 100
ISOLATED_DEMES = 2
MAX_VARIANTS = 40_000_000


@frozen
class SimulationOptions:
    """A simulated study. The defaults are the moderate design of Price et al. (2006), without candidates."""

    design: str = option(
        "moderate",
        "moderate, extreme, admixed: the case/control studies of Price 2006; populations: any number of "
        "populations; ring: the 100 demes on a circle and 2 isolated ones of Zhang 2010",
        choices=DESIGNS,
    )
    samples: int = option(1000, "number of samples", range=(4, 1_000_000))
    variants: int = option(100_000, "number of variants, not counting candidates", range=(0, MAX_VARIANTS))
    differentiated: int = option(
        0,
        "candidates with no effect, at frequency 0.8 in half of the populations and 0.2 in the rest",
        range=(0, MAX_VARIANTS),
        designs=BALDING_NICHOLS,
    )
    causal: int = option(
        0, "candidates that raise the risk of disease", range=(0, MAX_VARIANTS), designs=BALDING_NICHOLS
    )
    relative_risk: float = option(
        1.5, "relative risk per copy of a causal allele", range=(0.01, 100), designs=BALDING_NICHOLS
    )
    # Above 4.9 the paper's formula gives a risk of more than 1.
    risk_ratio: float = option(
        2.0, "risk of disease at ancestry 1 over that at ancestry 0", range=(1, 4.9), designs=("admixed",)
    )
    fst: float = option(
        0.01, "drift of each population from their ancestor", range=(1e-6, 0.99), designs=BALDING_NICHOLS
    )
    min_maf: float = option(
        0.1,
        "ancestral frequencies are uniform between this and 1 minus this",
        range=(1e-4, 0.5),
        designs=BALDING_NICHOLS,
    )
    populations: int = option(3, "number of populations", range=(1, 10_000), designs=("populations",))
    missing_rate: float = option(0.0, "share of calls that are missing", range=(0, 0.999))
    ld_block: int = option(
        1, "consecutive variants in LD with each other; 1 for no LD", range=(1, 500), designs=BALDING_NICHOLS
    )
    inversion: int = option(
        0,
        "variants inside an inversion on chromosome 2, as common in one population as in another",
        range=(0, MAX_VARIANTS),
        designs=("populations",),
    )
    families: int = option(0, "number of nuclear families", range=(0, 300_000), designs=("populations",))
    family_size: int = option(
        10, "samples in a family: two parents and their children", range=(3, 10_000), designs=("populations",)
    )
    outliers: int = option(
        0, "samples that each come from a far population", range=(0, 10_000), designs=("populations",)
    )
    graded_outliers: bool = option(
        False,
        "give the outliers graded numbers of private variants, so that each has an axis and a round of "
        "removal finds ten at most: 45 force five rounds",
        designs=("populations",),
    )
    calls: str = option(
        "diploid",
        "inbred: every line is homozygous; pseudo-haploid: one allele is read and counted twice",
        choices=("diploid", "inbred", "pseudo-haploid"),
    )
    spacing: int = option(
        10_000, "mean base pairs between variants; less if they would not fit", range=(1, 100_000_000)
    )
    seed: int = option(0, "seed; the same options and seed give the same files", range=(0, 2**63 - 1))

    @property
    def n_variants(self) -> int:
        """All variants written, candidates included."""
        return self.variants + self.differentiated + self.causal

    def __post_init__(self) -> None:
        check_values(self)
        self._check_design()
        self._check_together()

    def _check_design(self) -> None:
        for declared in fields(self):
            value, designs = getattr(self, declared.name), declared.metadata.get("designs", DESIGNS)
            if value != declared.default and self.design not in designs:
                raise InputError(
                    f"{flag_of(declared.name)} is {value!r}, but the {self.design} design has no such "
                    f"setting. Leave it out, or choose the design {' or '.join(designs)}."
                )

    def _check_together(self) -> None:
        if not 1 <= self.n_variants <= MAX_VARIANTS:
            raise InputError(
                f"--variants, --differentiated and --causal add up to {self.n_variants:,}. "
                f"Ask for 1 to {MAX_VARIANTS:,} in all."
            )
        if self.graded_outliers and not self.outliers:
            raise InputError("--graded-outliers is set, but --outliers is 0. Give a number of outliers.")
        n_groups = {"ring": RING_DEMES + ISOLATED_DEMES, "populations": self.populations}.get(self.design, 2)
        needed = max(n_groups, self.families * self.family_size) + self.outliers
        if self.samples < needed:
            raise InputError(
                f"--samples is {self.samples:,}, but the populations, families and outliers of this design "
                f"need {needed:,}. Raise --samples or ask for fewer of them."
            )
