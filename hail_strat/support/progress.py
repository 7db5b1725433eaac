"""Progress: log lines for steps, and bars for passes when the command line asks for them."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field

log = logging.getLogger("hail_strat")
#: Set by the command line when stderr is a terminal.
show_bars = False


@dataclass
class Journal:
    """What one run said, whatever the logging configuration."""

    lines: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


_journal: ContextVar[Journal] = ContextVar("journal")


@contextlib.contextmanager
def journal() -> Iterator[Journal]:
    token = _journal.set(Journal())
    try:
        yield _journal.get()
    finally:
        _journal.reset(token)


def say(message: str) -> None:
    _journal.get(Journal()).lines.append(message)
    log.info(message)


def warn(message: str, *, lead: bool = False) -> None:
    """Say something that the summary and the report repeat; first of all, with ``lead``."""
    current = _journal.get(Journal())
    current.lines.append(f"Warning: {message}")
    current.warnings.insert(0 if lead else len(current.warnings), message)
    log.warning(message)


@contextlib.contextmanager
def bar(total: int) -> Iterator[Callable[[], object]]:
    """Gives what to call when a task has ended. Leaving wipes the bar, so that a message has its line."""
    if not show_bars:
        yield lambda: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="block", leave=False, delay=0.3) as shown:
        yield shown.update
