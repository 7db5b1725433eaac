"""What the page says of one sample, on hover and when it is found."""

import numpy as np

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import NO_GROUP, Status
from hail_strat.output.report.style import literal


def descriptions(analysis: Analysis, samples: np.ndarray) -> list[str]:
    """Labels for Plotly, whose first line is the IID."""
    cohort, fit = analysis.cohort, analysis.fit
    families, names = (cohort.samples[column].gather(samples).to_list() for column in ("FID", "IID"))
    labels = [None] * len(names) if cohort.labels is None else cohort.labels.gather(samples).to_list()
    statuses = ["", *(f"<br>{status_name(status)}" for status in Status if status)]
    if fit.placement is not None:
        statuses[Status.PROJECTED] = ""
    groups = (
        [""] * len(names) if fit.groups is None else [_assignment(*row) for row in fit.groups[samples].rows()]
    )
    return [
        literal(name)
        + ("" if family in (name, "0") else f"<br>family {literal(family)}")
        + ("" if label is None else f"<br>{literal(label)}")
        + statuses[status]
        + group
        for family, name, label, status, group in zip(
            families, names, labels, fit.roles.status[samples].tolist(), groups, strict=True
        )
    ]


def _assignment(group: str | None, probability: float, distance: float) -> str:
    if group is None:
        return ""
    if group == NO_GROUP:
        return f"<br>not assigned<br>distance {distance:.1f}"
    return f"<br>assigned to {literal(group)}<br>probability {probability:.2f}, distance {distance:.1f}"


def status_name(status: Status) -> str:
    return status.name.lower().replace("_", " ")
