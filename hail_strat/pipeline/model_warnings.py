"""What a user must be told of a phenotype's null model, or of a test that gave nothing."""

import numpy as np

from hail_strat.data.associations import TestedPhenotype
from hail_strat.data.cohort import Cohort
from hail_strat.data.fit import Fit
from hail_strat.methods.association.null_model import NullModel
from hail_strat.methods.correlations import squared_correlations
from hail_strat.support import progress

#: An axis that shares more variance with case status leaves under half of the study's information.
BATCH_R2 = 0.5
MAX_NAMED = 3


def warn_of_model(cohort: Cohort, fit: Fit, tested: TestedPhenotype, model: NullModel | None) -> None:
    is_batch = False
    if model is not None:
        is_batch = tested.n_cases is not None and _warn_of_batch(fit, tested.name, model)
        _warn_of_wild_values(cohort, tested.name, model)
    if not tested.scan.n_tested:
        commonest = max(tested.scan.not_tested, key=tested.scan.not_tested.__getitem__)
        message = f"No variant could be tested for {tested.name}; the commonest reason is {commonest}."
        if ("explained" in commonest or "few" in commonest) and not is_batch:
            message += " With few cases or samples, lower --k."
        progress.warn(message)


def _warn_of_batch(fit: Fit, name: str, model: NullModel) -> bool:
    shares = squared_correlations(model.phenotype[model.included].astype(float), fit.scores[model.included])
    if not (shares > BATCH_R2).any():
        return False
    progress.warn(
        f"{fit.axis_names[shares.argmax()]} separates the cases of {name} from its controls (r2 = "
        f"{shares.max():.2f}), as a batch does. Adjusting for it costs most or all of the power. Were they "
        "typed or recruited apart? Remove the variants that differ between the batches, or find matched "
        "controls.",
        lead=True,
    )
    return True


def _warn_of_wild_values(cohort: Cohort, name: str, model: NullModel) -> None:
    if not len(wild := model.wild_samples):
        return
    named = [f"{model.phenotype[row]:g} ({cohort.samples['IID'][int(row)]})" for row in wild[:MAX_NAMED]]
    if len(wild) > MAX_NAMED:
        named.append(f"and {len(wild) - MAX_NAMED:,} more")
    progress.warn(
        f"{name} has wild values, which the test gave next to no weight: {', '.join(named)}, where the "
        f"median is {np.median(model.phenotype[model.included]):g}. Check their units, and codes for missing."
    )
