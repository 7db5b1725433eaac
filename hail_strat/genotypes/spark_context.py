"""Finds or starts a SparkContext, and gives its workers this package."""

import atexit
import contextlib
import functools
import importlib.util
import os
import shutil
import sys
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from importlib import resources
from typing import Any

from plink_adapter import storage
from plink_adapter.errors import InputError

PACKAGES = ("hail_strat", "plink_adapter")
#: Failures reach us as exceptions, so Spark need not print their stacks as well.
_QUIET = [("spark.log.level", "FATAL"), ("spark.ui.showConsoleProgress", "false")]

_supplied: "weakref.WeakSet[Any]" = weakref.WeakSet()


def require(module: str, purpose: str) -> None:
    """Refuse unless ``module`` and Java are there."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"{purpose} needs {module}, which is not installed. Run: pip install 'hail-strat[hail]'"
        )
    home = os.environ.get("JAVA_HOME")
    if shutil.which("java", path=os.path.join(home, "bin") if home else None) is None:
        raise InputError(
            f"{purpose} needs Java, and there is none {'in JAVA_HOME' if home else 'on PATH'}. Install Java "
            "11 or 17, which 'hail-strat[hail]' does not bring, and set JAVA_HOME to it."
        )


def is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def cannot_start(master: str | None, error: Exception) -> InputError:
    return InputError(
        f"Cannot start Spark on {storage.redact(master or 'its default master')}: {_first_line(error)}. "
        "Check that --spark is a running master, such as yarn, spark://HOST:7077 or local[4]."
    )


def _lost(master: str) -> InputError:
    return InputError(
        f"Spark's master {storage.redact(master)} did not answer, or ended the job. Check the address, and "
        "the master's log."
    )


def _first_line(error: Exception) -> str:
    """What Java said, without its stack."""
    cause = getattr(error, "java_exception", None)
    return (
        storage.redact(str(error if cause is None else cause.getMessage())).strip().split("\n")[0].rstrip(".")
    )


@contextlib.contextmanager
def open_context(master: str | None) -> Iterator[Any]:
    """The running context, left as it was found; else a new one, which is stopped on leaving."""
    require("pyspark", "The Spark engine")
    from pyspark import SparkContext, __version__

    # Hail 0.2.130 brings it, and installs on any Python, since Hail itself sends no Python to the workers.
    if __version__.startswith("3.3.") and sys.version_info >= (3, 11):
        raise InputError(
            f"PySpark {__version__} cannot run tasks on Python 3.11 or later. Use Python 3.10 or a newer "
            "Hail, or keep the work on this machine with engine='threads'."
        )
    with contextlib.ExitStack() as stack:
        context: Any = SparkContext._active_spark_context or stack.enter_context(_new_context(master))
        if master not in (None, context.master):
            raise InputError(
                f"spark={storage.redact(master or '')!r}, but this process already runs Spark on "
                f"{storage.redact(context.master)}. To use that, give engine='spark' instead."
            )
        if is_local(context.master):
            # The workers are this machine, where Spark's default, python3, need not be our environment.
            stack.callback(setattr, context, "pythonExec", context.pythonExec)
            context.pythonExec = sys.executable
        if context not in _supplied:
            context.addPyFile(_package_archive())
            _supplied.add(context)
        yield context


@contextlib.contextmanager
def _new_context(master: str | None) -> Iterator[Any]:
    from py4j.protocol import Py4JError
    from pyspark import SparkConf, SparkContext

    had_java = SparkContext._gateway is not None
    # A master that is not named here comes from spark-submit, and so do the settings.
    conf = SparkConf().setAll([] if master is None else _QUIET)
    try:
        try:
            context: Any = SparkContext(master, "hail-strat", conf=conf)
        except (Py4JError, RuntimeError) as error:
            raise cannot_start(master, error) from None
        try:
            yield context
        except Py4JError as error:
            # Its text is in the JVM, which is about to go.
            raise (
                _lost(context.master) if context._jsc.sc().isStopped() else RuntimeError(str(error))
            ) from None
        finally:
            context.stop()
    finally:
        # A later hl.init() needs a JVM of its own, with Hail's classes.
        if not had_java and (java := getattr(SparkContext._gateway, "proc", None)) is not None:
            SparkContext._gateway.shutdown()  # type: ignore[union-attr]
            SparkContext._gateway = SparkContext._jvm = None
            java.stdin.close()
            java.wait()


@functools.cache
def _package_archive() -> str:
    """A zip of our source. It stays until exit, since executors that join later still fetch it."""
    folder = tempfile.mkdtemp(prefix="hail-strat-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = os.path.join(folder, "hail_strat_for_workers.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        pending = [(name, resources.files(name)) for name in PACKAGES]
        while pending:
            name, entry = pending.pop()
            if entry.is_dir():
                pending += [(f"{name}/{child.name}", child) for child in entry.iterdir()]
            elif name.endswith(".py"):
                archive.writestr(name, entry.read_bytes())
    return path
