"""What all figures share. A figure is Plotly's plain dict, with NumPy arrays for its data."""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

Figure = dict[str, Any]

# Okabe and Ito's colours, which stay apart under colour blindness. Their yellow is too faint on white.
BLUE, ORANGE, GREEN, VERMILION, SKY, PINK = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"
INK, GREY, FAINT = "#1d2733", "#9aa3ad", "#e9ecf0"
#: Backgrounds for text, from the faintest.
TINTS = ("#f6f8fa", "#cfe7f7", "#62b9ea")
COLOURS = (BLUE, ORANGE, GREEN, VERMILION, SKY, PINK, INK)
SYMBOLS = ("circle", "triangle-up", "square", "cross", "diamond", "triangle-down", "x", "star")

_AXIS = {
    "gridcolor": FAINT,
    "zeroline": False,
    "showline": True,
    "linecolor": GREY,
    "ticks": "outside",
    "ticklen": 4,
    "tickcolor": GREY,
    "automargin": True,
    "exponentformat": "power",
    "title": {"standoff": 8, "font": {"size": 13}},
}
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 56, "r": 12, "t": 24, "b": 44},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}, "align": "left"},
        "legend": {"itemsizing": "constant", "tracegroupgap": 0, "bgcolor": "rgba(0,0,0,0)"},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}
#: What the page's dark theme puts in the place of a colour. A figure that must stay light says "#ffffff".
DARK_PALETTE = {
    "white": "#14191f",
    INK: "#e3e8ee",
    GREY: "#7d8894",
    FAINT: "#29313b",
    BLUE: "#2f8fdb",
    SKY: "#9ad3f5",
    VERMILION: "#ee7420",
    **dict(zip(TINTS, ("#1e252d", "#1c3d57", "#1d6ca6"), strict=True)),
    # Its darkest quarter would vanish.
    "Viridis": [[0, "#4f62b0"], [0.33, "#21918c"], [0.67, "#5ec962"], [1, "#fde725"]],
}
#: For a few short entries.
LEGEND_ON_TOP = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}

#: Of the plots on the first screen.
FIRST_HEIGHT = 390
LEGEND_ROW = 19

#: Longer names are cut, which bounds both a label's width and the page's size.
MAX_NAME = 40


def figure(traces: Sequence[dict[str, Any]], height: int, **layout: Any) -> Figure:
    return {"data": list(traces), "layout": {"height": height, "showlegend": False, **layout}}


def with_legend(traces: Sequence[dict[str, Any]], plot_height: int, **layout: Any) -> Figure:
    """A legend too long to stand beside the plot goes below it: Plotly would scroll it, and save its head."""
    names, height = [trace["name"] for trace in traces if trace.get("showlegend", True)], plot_height
    if LEGEND_ROW * len(names) > plot_height - 80:
        n_columns = max(1, 90 // (7 + max(map(len, names))))
        height += LEGEND_ROW * (2 + min(20, -(-len(names) // n_columns)))
        layout["legend"] = {
            "orientation": "h",
            "x": 0,
            "y": -70 / plot_height,
            "yanchor": "top",
            "font": {"size": 11},
        }
    return figure(traces, height, showlegend=True, meta={"plot_height": plot_height}, **layout)


def points(x: Any, y: Any, marker: dict[str, Any], **more: Any) -> dict[str, Any]:
    """SVG markers: WebGL is often missing on a cluster's desktop, and does not print."""
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "marker": marker, **more}


def titled(text: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": text}, **more}


def dashed_line(y: float, axis: str = "y") -> dict[str, Any]:
    across = {"xref": "paper", "x0": 0, "x1": 1, "yref": axis, "y0": y, "y1": y}
    return {"type": "line", **across, "line": {"color": INK, "width": 1, "dash": "dash"}}


def named_ticks(names: Sequence[str]) -> dict[str, Any]:
    """Names at 0, 1, 2...: as categories, Plotly would read some of them as numbers or dates."""
    return {"tickvals": list(range(len(names))), "ticktext": list(names), "showgrid": False}


def shortened(text: str, length: int = MAX_NAME) -> str:
    """The middle goes, since long IDs tend to differ at one end."""
    return text if len(text) <= length else f"{text[: length // 2]}…{text[1 - length // 2 :]}"


def literal(text: str) -> str:
    """A user's name for something, as a label that Plotly shows letter for letter."""
    return escaped(shortened(text))


def escaped(text: str) -> str:
    """Plotly reads tags and entities in any label, %{...} as a template, and $...$ as TeX."""
    return html.escape(text, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def literals(texts: Iterable[str]) -> list[str]:
    """As `literal`. Most lists need no change, which is quick to see."""
    names = list(texts)
    joined = "".join(names)
    if max(map(len, names), default=0) <= MAX_NAME and escaped(joined) == joined:
        return names
    return [literal(name) for name in names]


def p_text(log_p: float) -> str:
    """A P-value from its natural logarithm, which may lie below the range of a float."""
    if not math.isfinite(log_p):
        return "NA"
    if log_p > math.log(0.001):
        return f"{math.exp(log_p):.2g}"
    exponent, rest = divmod(log_p / math.log(10), 1)
    mantissa, carry = f"{10**rest:.1e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry)}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
