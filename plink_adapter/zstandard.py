"""The standard library's Zstandard, which before Python 3.14 is a package of its own."""

import importlib
import sys
from typing import Any

zstd: Any = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
