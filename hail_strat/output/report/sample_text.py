"""What the page says of one sample, on hover and when it is found."""

import numpy as np
import polars as pl

from hail_strat.data.analysis import Analysis
from hail_strat.data.fit import NO_GROUP, Status
from hail_strat.output.report.style import MAX_NAME, escaped, literal


def descriptions(analysis: Analysis, samples: np.ndarray) -> list[str]:
    """Labels for Plotly, whose first line is the IID."""
    cohort, fit = analysis.cohort, analysis.fit
    families, names = (cohort.samples[column].gather(samples) for column in ("FID", "IID"))
    statuses = pl.Series([None if status == Status.FITTED else status_name(status) for status in Status])
    if fit.placement is not None:
        statuses = statuses.scatter(Status.PROJECTED, None)
    lines = [
        _literals(names),
        "family " + _literals(families.set((families == names) | (families == "0"), None)),
        *([] if cohort.labels is None else [_literals(cohort.labels.gather(samples))]),
        statuses.gather(fit.roles.status[samples]),
        *([] if fit.groups is None else _assignments(fit.groups[samples])),
    ]
    return pl.select(pl.concat_str(lines, separator="<br>", ignore_nulls=True)).to_series().to_list()


def _literals(texts: pl.Series) -> pl.Series:
    """Nulls stay null."""
    joined = texts.str.join("").item()
    if not (texts.str.len_bytes() > MAX_NAME).any() and escaped(joined) == joined:
        return texts
    return pl.Series([text and literal(text) for text in texts.to_list()], dtype=pl.String)


def _assignments(groups: pl.DataFrame) -> list[pl.Series]:
    """Two lines for each sample; null for one that defines a group."""
    names, probabilities, distances = groups
    is_far = (names == NO_GROUP).fill_null(False)
    distance = "distance " + _rounded(distances, 1)
    return [
        ("assigned to " + _literals(names)).set(is_far, "not assigned"),
        distance.zip_with(is_far, "probability " + _rounded(probabilities, 2) + ", " + distance),
    ]


def _rounded(values: pl.Series, n_decimals: int) -> pl.Series:
    """Of values that are not negative, with any zeros at the end."""
    digits = (
        (values * 10**n_decimals)
        .round()
        .cast(pl.Int64, strict=False)
        .cast(pl.String)
        .str.zfill(n_decimals + 1)
    )
    return digits.str.head(-n_decimals) + "." + digits.str.tail(n_decimals)


def status_name(status: Status) -> str:
    return status.name.lower().replace("_", " ")
