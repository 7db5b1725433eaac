"""Sequence data, most of whose variants are rare, and a count of how often each is read."""

import threading
from pathlib import Path

import numpy as np

from plink_adapter.bed import MAGIC, pack

N_SAMPLES, N_VARIANTS, N_AUTOSOMAL = 1201, 1500, 1400
IS_RARE = np.arange(N_VARIANTS) % 10 > 0


def sequenced_fileset(folder):
    """The last three samples miss many calls, at rare variants alone. The first two are one genome."""
    rng, prefix, n, m = np.random.default_rng(0), folder / "rare", N_SAMPLES, N_VARIANTS
    frequency = np.where(IS_RARE, rng.choice([0, 0.001, 0.003, 0.999], m, p=[0.1, 0.5, 0.38, 0.02]), 0.3)
    dosages = rng.binomial(2, frequency[:, None], (m, n)).astype(np.int8)
    dosages[:, 1] = dosages[:, 0]
    dosages[rng.random((m, n)) < 0.003] = -1
    dosages[(frequency < 0.01) & (rng.random(m) < 0.5), -3:] = -1
    Path(f"{prefix}.bed").write_bytes(MAGIC + pack(dosages).tobytes())
    contigs = ["1"] * 700 + ["2"] * 700 + ["X"] * 40 + ["Y"] * 30 + ["MT"] * 30
    places = [row + 1 if contig == "MT" else 3_000_000 + 7001 * row for row, contig in enumerate(contigs)]
    Path(f"{prefix}.bim").write_text(
        "".join(f"{contigs[row]} v{row} 0 {places[row]} A C\n" for row in range(m))
    )
    Path(f"{prefix}.fam").write_text(
        "".join(f"0 s{row} 0 0 {1 + row % 2} {rng.integers(1, 3)}\n" for row in range(n))
    )
    return prefix


def count_reads(monkeypatch, reader_type):
    """An array that counts how often a reader of this type, of the whole fileset, is asked for each row."""
    reads, read, lock = np.zeros(N_VARIANTS, int), reader_type.read, threading.Lock()

    def counted(self, rows):
        with lock:
            np.add.at(reads, rows, 1)
        return read(self, rows)

    monkeypatch.setattr(reader_type, "read", counted)
    return reads
