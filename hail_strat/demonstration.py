"""A stratified study, simulated and corrected in seconds."""

import os
from typing import Any

from hail_strat.api import run
from hail_strat.result import Result
from hail_strat.simulation import simulate


def demo(out: str | os.PathLike[str], **options: Any) -> Result:
    """Simulate the moderate design of Price et al. (2006) at ``out.data``, and correct it at ``out``.

    Beside 20,000 random variants there are 20 that only differ between the populations, and 5 causal ones.
    """
    study = simulate(
        "moderate",
        out=f"{os.fspath(out)}.data",
        variants=20_000,
        differentiated=20,
        causal=5,
        relative_risk=1.8,
        overwrite=options.get("overwrite", False),
        seed=options.get("seed") or 0,
    )
    return run(
        "eigenstrat", study, {**options, "out": out, "labels": study.truth, "label_name": "POPULATION"}
    )
