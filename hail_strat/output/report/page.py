"""P.html: one file that works offline."""

import base64
import importlib.util
import json
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from jinja2 import Template

from hail_strat.data.analysis import Analysis
from hail_strat.output.report.answers import answers
from hail_strat.output.report.blocks import Block
from hail_strat.output.report.sections import Contents
from hail_strat.output.report.style import TEMPLATE, counted

#: More would push the answers off the first screen.
MAX_WARNINGS = 6
_FOLDER = Path(__file__).parent


def render(analysis: Analysis, summary: dict[str, Any]) -> str:
    """``summary`` is that of the analysis, with the commands to run under ``next``."""
    contents = Contents(analysis)
    sections, commands = contents.sections(), summary["next"]
    names, cohort = summary["input"], analysis.cohort
    sizes = counted(cohort.n_samples, "sample"), counted(cohort.n_variants, "variant")
    body = Template(_read(_FOLDER / "page.html"), autoescape=True, trim_blocks=True, optimized=False).render(
        name=PurePath(names[0]).name + (f" and {len(names) - 1} more" if len(names) > 1 else ""),
        command=analysis.command,
        subtitle=" · ".join([f"hail-strat {analysis.command}", *sizes]),
        css=_read(_FOLDER / "page.css"),
        warnings=_warnings(summary["warnings"]),
        answers=answers(analysis),
        page_menus=[contents.phenotype_menu()],
        sections=sections,
        attributes=_attributes,
        next=commands,
        settings=_settings(summary),
    )
    samples = {}
    if analysis.fit.k:
        cloud = contents.figures.cloud
        samples = {"coordinates": cloud.coordinates, "titles": cloud.titles, "hover": cloud.hover}
    figures = [block.figure for section in sections for block in section.blocks if block.figure]
    data = map(_data_script, [{"template": TEMPLATE, "cloud": samples}, *figures])
    # The scripts come last, so that the answers show before they are parsed.
    scripts = ("<script>", _plotly_js(), "</script>\n<script>", _read(_FOLDER / "page.js"), "</script>\n")
    return "".join([body, *data, *scripts])


def _read(path: Path) -> str:
    return path.read_bytes().decode()


def _plotly_js() -> str:
    """Found without importing plotly, which takes longer than the rest of the page."""
    package = importlib.util.find_spec("plotly")
    assert package is not None and package.origin is not None
    return _read(Path(package.origin).parent / "package_data" / "plotly.min.js")


def _warnings(warnings: list[str]) -> list[str]:
    if len(warnings) <= MAX_WARNINGS:
        return warnings
    return [
        *warnings[:MAX_WARNINGS],
        f"The .log file has {counted(len(warnings) - MAX_WARNINGS, 'more warning')}.",
    ]


def _attributes(block: Block) -> dict[str, str | None]:
    return {
        "class": "wide" if block.is_wide else None,
        "data-when": json.dumps(block.when) if block.when else None,
        "hidden": "" if block.when and any(block.when.values()) else None,
    }


def _settings(summary: dict[str, Any]) -> str:
    values = {
        "input": summary["input"],
        "engine": summary["engine"],
        **summary["settings"],
        **summary["versions"],
    }
    return "\n".join(f"{name}: {value}" for name, value in values.items() if value is not None)


def _data_script(data: dict[str, Any]) -> str:
    text = json.dumps(data, default=_packed, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # Without a "<", no text can end the element.
    return '<script type="application/json">' + text.replace("<", "\\u003c") + "</script>\n"


def _packed(array: np.ndarray) -> Any:
    """Numbers as base64, which is a third of the size of decimals and needs no formatting."""
    if array.dtype == object:
        return array.tolist()
    dtype = "f4" if array.dtype.kind == "f" else "i4" if array.itemsize > 2 else array.dtype.str[1:]
    packed = base64.b64encode(array.astype(f"<{dtype}", copy=False).tobytes()).decode()
    return {"dtype": dtype, "bdata": packed, "shape": array.shape}
