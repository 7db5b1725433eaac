"""Population stratification for genome-wide association studies, in PLINK, Hail and Spark."""

import importlib
from typing import TYPE_CHECKING, Any

from hail_strat.support.version import __version__
from plink_adapter.errors import InputError

if TYPE_CHECKING:
    from hail_strat.api.functions import aims, demo, eigenstrat, gram, laplacian, pca, project
    from hail_strat.result import Result
    from hail_strat.simulation import simulate

__all__ = [
    "InputError",
    "Result",
    "__version__",
    "aims",
    "demo",
    "eigenstrat",
    "gram",
    "laplacian",
    "pca",
    "project",
    "simulate",
]
_MODULES = {"Result": "result", "simulate": "simulation"}


def __getattr__(name: str) -> Any:
    """Import on first use: Spark's workers need only the kernels, and the command line sets up first."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'api.functions')}"), name)


def __dir__() -> list[str]:
    return __all__
