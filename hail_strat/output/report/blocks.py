"""The parts of the page. All their text is plain, and the template escapes it."""

from collections.abc import Sequence
from typing import NamedTuple

from hail_strat.output.report.style import Figure

#: The choice that each of some menus must have for a part to show.
When = dict[str, int] | None


class Link(NamedTuple):
    """To a section or a block. It is left out of a page that lacks the ``anchor``."""

    anchor: str
    text: str


class Answer(NamedTuple):
    """``tone`` is good, warning or plain."""

    question: str
    verdict: str
    detail: str
    tone: str = "plain"
    evidence: Sequence[Link] = ()


class Step(NamedTuple):
    """A line under the answers: where the results are, or what to do with them."""

    title: str
    text: str
    links: Sequence[Link] = ()
    commands: Sequence[str] = ()


class Head(NamedTuple):
    """The top of the first screen. Each tested phenotype has its own."""

    answers: Sequence[Answer]
    steps: Sequence[Step]
    when: When = None


class Table(NamedTuple):
    """Its first ``n_text`` columns hold words, the rest numbers. ``rows`` may lack some of ``n_rows``."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    n_text: int = 1
    n_rows: int | None = None


class Block(NamedTuple):
    """``saved_as`` names its figure or table away from the page, where ``title`` would not do."""

    title: str
    note: str = ""
    figure: Figure | None = None
    table: Table | None = None
    is_wide: bool = False
    when: When = None
    text: str = ""
    commands: Sequence[str] = ()
    anchor: str = ""
    saved_as: str = ""

    @property
    def full_title(self) -> str:
        return self.saved_as or self.title

    @property
    def plot_height(self) -> int:
        """A figure may be higher than its plot, for a legend that the page draws outside it."""
        assert self.figure is not None
        layout = self.figure["layout"]
        return int(layout.get("meta", {}).get("plot_height", layout["height"]))


class Menu(NamedTuple):
    name: str
    label: str
    choices: Sequence[str]
    chosen: int = 0
    when: When = None


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    menus: Sequence[Menu] = ()
    has_search: bool = False

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")
