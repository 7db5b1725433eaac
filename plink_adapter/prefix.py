"""The prefix that a run's files share, and the names that can follow it."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Sequence

from plink_adapter import storage
from plink_adapter.errors import InputError


class Prefix:
    """The value of ``--out``, a path or URL, with the run's ``inputs``, which are never touched."""

    def __init__(self, location: storage.Location, inputs: Sequence[storage.Location]) -> None:
        self.location = storage.normalize(location)
        self._paths = posixpath if storage.is_url(self.location) else os.path
        self._folder, self.name = self._paths.split(self.location)
        if self.name in ("", ".", "..") or self._folder.endswith(":"):
            example = storage.redact(self._paths.join(self.location, "study"))
            raise InputError(f"--out needs a prefix for file names, not a folder: try {example}.")
        self._inputs = [storage.normalize(each) for each in inputs]

    def file(self, suffix: str) -> str:
        return self.location + suffix

    def shown(self, suffix: str = "") -> str:
        """The file's location without credentials."""
        return storage.redact(self.file(suffix))

    def beside(self, name: str) -> str:
        """Another location in the same folder."""
        return str(self._paths.join(self._folder, name))

    def is_named(self, suffix: str, name: str) -> bool:
        """Whether the file goes by ``name``, as it may on a file system that ignores letter case."""
        own = self.name + suffix
        if own.casefold() != name.casefold():
            return False
        return own == name or storage.is_same(self.file(suffix), self.beside(name))

    def is_input(self, suffix: str) -> bool:
        return any(storage.is_same(self.file(suffix), location) for location in self._inputs)

    def check(self, suffix: str) -> None:
        """Refuse a suffix that cannot be written even with ``--overwrite``."""
        name = self.shown(suffix)
        if not is_suffix(suffix):
            raise InputError(f"{name!r} cannot be a file name. Rename the column that it is named after.")
        if self.is_input(suffix):
            raise InputError(
                f"{name} is an input of this run and would be overwritten. Choose another --out."
            )
        if os.path.isdir(self.file(suffix)):
            raise InputError(f"{name} is a folder, so it cannot be written. Choose another --out.")


def is_suffix(text: str) -> bool:
    """Whether this text after a prefix names a file in the prefix's own folder."""
    return re.fullmatch(r"\.[^/\\\x00-\x1f]*", text) is not None
