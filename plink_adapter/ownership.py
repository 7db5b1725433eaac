"""Which files at a prefix a run may replace or remove.

Only what our earlier run at that prefix wrote and nobody has changed since, and only if this run is the
same command or rewrites all of it. The log is always ours. ``--overwrite`` adds any file of a name that
this run writes, and the earlier run's unchanged files whatever its command.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from plink_adapter import storage
from plink_adapter.errors import InputError
from plink_adapter.frozen import frozen
from plink_adapter.prefix import Prefix, is_suffix
from plink_adapter.records import read_record

LOG = ".log"
_MAX_FILES_NAMED = 20


@frozen
class Claim:
    """A run of ``command`` at ``prefix``, whose record has the suffix ``record``.

    Runs with an ``other_record`` may share the prefix, and have some suffixes in common with this one.
    """

    prefix: Prefix
    command: str
    record: str
    overwrite: bool
    other_record: str | None = None

    def files_to_clear(self, writes: Collection[str], may_write: Collection[str]) -> list[str]:
        """The suffixes of the files that must make way, the record first; or an `InputError`.

        Parameters
        ----------
        writes : collection of str
            The suffixes that need to be free.
        may_write : collection of str
            Those that count as rewritten. A file that depends on the data, such as the table of
            relatives, is out of date even if this run finds nothing to put in it.
        """
        earlier_command, ours = self._earlier_run(self.record)
        others = [
            suffix
            for suffix in sorted(writes)
            if not self._is_among(suffix, ours) and storage.exists(self.prefix.file(suffix))
        ]
        superseded = self._superseded(others, may_write)
        others = [suffix for suffix in others if suffix not in superseded]
        if not self.overwrite:
            if foreign := [suffix for suffix in others if suffix != LOG]:
                raise self._foreign_files(foreign)
            lost = [suffix for suffix in ours if not self._is_among(suffix, may_write)]
            if lost and earlier_command != self.command:
                raise self._other_command(earlier_command, lost)
        cleared = [suffix for suffix in (*ours, *superseded, *others) if not self.prefix.is_input(suffix)]
        return sorted(cleared, key=lambda suffix: suffix != self.record)

    def _superseded(self, in_the_way: Sequence[str], may_write: Collection[str]) -> list[str]:
        """The files of the other record's run, if they are in the way and this run rewrites them all."""
        if self.other_record is None or not in_the_way:
            return []
        command, theirs = self._earlier_run(self.other_record)
        shared = [suffix for suffix in theirs if suffix in in_the_way]
        if shared and set(theirs) <= {*may_write, self.other_record}:
            return theirs
        if shared and not self.overwrite:
            raise InputError(
                f"This run would replace {self._named(shared)}, among the results of {command}. Choose "
                "another --out, or add --overwrite."
            )
        return []

    def _earlier_run(self, record: str) -> tuple[str, list[str]]:
        """Its command, and the suffixes of its unchanged files."""
        earlier = read_record(self.prefix.file(record))
        if not self.prefix.is_named(record, earlier.prefix + record):
            # A copy of another prefix's record says nothing of the files here.
            return "", []
        unchanged = [record] if earlier.is_unchanged else []
        for suffix, fingerprint in earlier.fingerprints.items():
            if is_suffix(suffix) and fingerprint.matches(self.prefix.file(suffix)):
                unchanged.append(suffix)
        return earlier.command, unchanged

    def _is_among(self, suffix: str, suffixes: Collection[str]) -> bool:
        return suffix in suffixes or any(
            self.prefix.is_named(suffix, self.prefix.name + other) for other in suffixes
        )

    def _foreign_files(self, suffixes: Sequence[str]) -> InputError:
        them = "it" if len(suffixes) == 1 else "them"
        return InputError(
            f"This run would replace {self._named(suffixes)}. Nothing shows that an earlier run with this "
            f"--out wrote {them} and that nobody has changed {them} since (release 0.1.0 kept no such "
            f"record). Choose another --out, or add --overwrite to replace {them}."
        )

    def _other_command(self, command: str, suffixes: Sequence[str]) -> InputError:
        return InputError(
            f"{self.prefix.shown()} holds the results of {command}, and {self.command} would replace them "
            f"without writing {self._named(suffixes)} again. Choose another --out, or add --overwrite to "
            "discard those results."
        )

    def _named(self, suffixes: Sequence[str]) -> str:
        names = ", ".join(self.prefix.shown(suffix) for suffix in suffixes[:_MAX_FILES_NAMED])
        n_more = len(suffixes) - _MAX_FILES_NAMED
        return f"{names} and {n_more:,} more" if n_more > 0 else names
