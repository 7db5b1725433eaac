"""The parts of the page. All their text is plain, and the template escapes it."""

from collections.abc import Sequence
from typing import NamedTuple

from hail_strat.output.report.style import Figure


class Answer(NamedTuple):
    """``tone`` is good, warning or plain."""

    question: str
    verdict: str
    detail: str
    tone: str = "plain"


class Table(NamedTuple):
    """Its first ``n_text`` columns hold words, and the others numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text: int = 1


class Block(NamedTuple):
    """``when`` gives the choice that each of some menus must have for the block to show."""

    title: str
    note: str = ""
    figure: Figure | None = None
    table: Table | None = None
    is_wide: bool = False
    when: dict[str, int] | None = None
    text: str = ""


class Menu(NamedTuple):
    name: str
    label: str
    choices: Sequence[str]
    chosen: int = 0


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    menus: Sequence[Menu] = ()
