"""The ``hail-strat`` command."""

import contextlib
import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import Any, TextIO

from hail_strat.cli import interrupts
from hail_strat.support import progress
from plink_adapter.errors import InputError


def run() -> None:
    """The entry point: `main` in a process that is set up for a short life."""
    # We thread over blocks ourselves; BLAS's own threads would only cost start-up time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Collections during the imports find nothing and take a tenth of a small run.
    gc.set_threshold(200_000)
    status = main(sys.argv[1:], interrupts.Watchdog())
    if "pyspark" in sys.modules:
        sys.exit(status)
    # Everything is closed; neither tearing down modules nor waiting for a cancelled block is of use.
    os._exit(status)


def main(arguments: Sequence[str], watchdog: interrupts.Watchdog | None = None) -> int:
    """Run one command, and return its exit status."""
    handler = logging.StreamHandler(sys.stderr)
    # Warnings come once, at the head of the summary.
    handler.addFilter(lambda record: record.levelno == logging.INFO)
    progress.log.addHandler(handler)
    # Hail gives the root logger a handler, which would say everything again.
    progress.log.propagate = False
    progress.log.setLevel(logging.INFO)
    progress.show_bars = sys.stderr is not None and sys.stderr.isatty()
    try:
        from hail_strat.cli.parser import parse

        command, given = parse(arguments)
        if watchdog is not None:
            watchdog.out = given["out"]
        _tell(_dispatch(command, given), sys.stdout)
    except InputError as error:
        _tell(f"hail-strat: error: {error}", sys.stderr)
        return 2
    except MemoryError:
        _tell("hail-strat: error: Out of memory. State what there is with --memory MB.", sys.stderr)
        return 2
    except KeyboardInterrupt:
        _tell(interrupts.MESSAGE, sys.stderr)
        return interrupts.STATUS
    finally:
        progress.log.removeHandler(handler)
        progress.log.propagate = True
    return 0


def _tell(text: str, stream: TextIO | None) -> None:
    """The files are the result, and P.log repeats this; so a closed pipe is no failure."""
    if stream is not None:
        encoding = stream.encoding or "utf-8"
        with contextlib.suppress(OSError):
            print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _dispatch(command: str, given: dict[str, Any]) -> str:
    if given.get("threads", 0) > 0:
        os.environ.setdefault("POLARS_MAX_THREADS", str(given["threads"]))
    if command == "simulate":
        from hail_strat.simulation import simulate

        study = simulate(**given)
        return f"Wrote {study.prefix}.bed .bim .fam .pheno .truth.tsv .variants.tsv"
    from hail_strat.api.running import run as run_command

    if command == "demo":
        from hail_strat.api.functions import demo

        return repr(demo(**given))
    if (path := given.pop("mt", None)) is None:
        return repr(run_command(command, None, given))
    from hail_strat.inputs.hail.session import stored_matrix_table

    with stored_matrix_table(path, given.get("spark")) as mt:
        return repr(run_command(command, mt, given))
