"""P.html: one file that works offline."""

import base64
import importlib.util
import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from jinja2 import Template
from markupsafe import Markup

from hail_strat.data.analysis import Analysis
from hail_strat.output.report import downloads, steps
from hail_strat.output.report.answers import answers, answers_of_test
from hail_strat.output.report.blocks import Block, Head, When
from hail_strat.output.report.sections import Contents
from hail_strat.output.report.style import DARK_PALETTE, MAX_NAME, TEMPLATE, counted, escaped, shortened

#: More would push the answers off the first screen.
MAX_WARNINGS = 6
MAX_TITLE = 90
#: Samples that can only be searched for may fill the page up to this.
FULL_SIZE = 9_500_000
_FOLDER = Path(__file__).parent
#: They share one scope, in this order.
_SCRIPTS = ("data", "theme", "samples", "legend", "keys", "chart", "tables", "main")


def render(analysis: Analysis, summary: dict[str, Any]) -> list[bytes]:
    """The parts of the file, in order. ``summary`` has the commands to run under ``next``."""
    contents, names, cohort = Contents(analysis), summary["input"], analysis.cohort
    sections, prefix = contents.sections(), steps.prefix_of(summary)
    blocks = [block for section in sections for block in section.blocks]
    sizes = counted(cohort.n_samples, "sample"), counted(cohort.n_variants, "variant")

    def file_name(block: Block) -> str:
        return downloads.file_name(prefix, block.full_title)

    body = _template().render(
        name=PurePath(names[0]).name + (f" and {len(names) - 1} more" if len(names) > 1 else ""),
        command=analysis.command,
        subtitle=" · ".join([f"hail-strat {analysis.command}", *sizes]),
        css=_read(_FOLDER / "page.css"),
        dark_css=_read(_FOLDER / "dark.css"),
        warnings=_warnings(summary["warnings"]),
        heads=_heads(contents, prefix, summary["next"]),
        page_menus=[contents.phenotype_menu()],
        sections=sections,
        anchors={part.anchor for part in sections} | {block.anchor for block in blocks},
        shown_when=partial(_shown_when, {menu.name: menu.chosen for each in sections for menu in each.menus}),
        on_page=partial(
            downloads.on_page, max_bytes=downloads.bytes_for_each(b.table for b in blocks if b.table)
        ),
        file_name=file_name,
        settings=_settings(summary),
    )
    figures = [
        _data_script(
            block.figure
            | {"title": escaped(shortened(block.full_title, MAX_TITLE)), "file": file_name(block)}
        )
        for block in blocks
        if block.figure
    ]
    ours = [(_FOLDER / "scripts" / f"{name}.js").read_bytes() for name in _SCRIPTS]
    # The scripts come last, so that the answers show before they are parsed.
    scripts = (b"<script>", _plotly_js(), b'</script>\n<script type="module">', *ours, b"</script>\n")
    room = FULL_SIZE - sum(map(len, [body, *figures, *scripts]))
    cloud = contents.figures.cloud.for_page(room) if analysis.fit.k else {}
    shared = {"template": TEMPLATE, "darkPalette": DARK_PALETTE, "maxName": MAX_NAME, "cloud": cloud}
    return [_encoded(body), _data_script(shared), *figures, *scripts]


def _heads(contents: Contents, prefix: str, commands: list[str]) -> Iterator[Head]:
    analysis = contents.analysis
    if not contents.scans:
        yield Head(answers(analysis), steps.steps_without_test(analysis, prefix, commands))
    for number, scan in enumerate(contents.scans):
        yield Head(
            answers_of_test(analysis, scan.phenotype, number),
            steps.steps_after_test(analysis, prefix, scan.phenotype, number),
            {"phenotype": number},
        )


@cache
def _template() -> Template:
    return Template(_read(_FOLDER / "page.html"), autoescape=True, trim_blocks=True, optimized=False)


def _read(path: Path) -> str:
    return path.read_bytes().decode()


def _encoded(text: str) -> bytes:
    # A file name need not be valid Unicode.
    return text.encode(errors="backslashreplace")


def _plotly_js() -> bytes:
    """Found without importing plotly, which takes longer than the rest of the page."""
    package = importlib.util.find_spec("plotly")
    assert package is not None and package.origin is not None
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()


def _warnings(warnings: list[str]) -> list[str]:
    if len(warnings) <= MAX_WARNINGS:
        return warnings
    return [
        *warnings[:MAX_WARNINGS],
        f"The .log file has {counted(len(warnings) - MAX_WARNINGS, 'more warning')}.",
    ]


def _shown_when(opening: dict[str, int], when: When) -> Markup:
    """The attributes of a part that follows menus. One that ``opening`` lacks starts at its first choice."""
    if not when:
        return Markup()
    is_hidden = any(choice != opening.get(menu, 0) for menu, choice in when.items())
    return Markup(' data-when="{}"{}').format(json.dumps(when), " hidden" if is_hidden else "")


def _settings(summary: dict[str, Any]) -> str:
    values = {
        "input": summary["input"],
        "engine": summary["engine"],
        **summary["settings"],
        **summary["versions"],
    }
    return "\n".join(f"{name}: {value}" for name, value in values.items() if value is not None)


def _data_script(data: dict[str, Any]) -> bytes:
    text = json.dumps(data, default=_packed, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    # Without a "<", no text can end the element.
    return b'<script type="application/json">%b</script>\n' % _encoded(text).replace(b"<", b"\\u003c")


def _packed(array: np.ndarray) -> Any:
    """Numbers as base64, which is a third of the size of decimals and needs no formatting."""
    if array.dtype == object:
        return array.tolist()
    dtype = "f4" if array.dtype.kind == "f" else "i4" if array.itemsize > 2 else array.dtype.str[1:]
    packed = base64.b64encode(array.astype(f"<{dtype}", copy=False).tobytes()).decode()
    return {"dtype": dtype, "bdata": packed, "shape": array.shape}
