"""VCF files of every shape, and what htslib reads in them."""

import cyvcf2
import numpy as np

import peers
from hail_strat.inputs.files import open_fileset
from hail_strat.inputs.formats import GenotypeFiles

META = [
    "##fileformat=VCFv4.3",
    *(f"##contig=<ID={name}>" for name in ("1", "2", "X")),
    '##FILTER=<ID=q10,Description="Low, with \\"quotes\\",IDX=1">',
    '##FILTER=<ID=GENOTYPED,Description="On the array">',
    '##INFO=<ID=END,Number=1,Type=Integer,Description="End">',
    '##INFO=<ID=ER2,Number=1,Type=Float,Description="Empirical">',
    '##INFO=<ID=R2,Number=1,Type=Float,Description="Imputation">',
    '##INFO=<ID=DR2,Number=A,Type=Float,Description="Imputation">',
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Call">',
    '##FORMAT=<ID=AD,Number=.,Type=Integer,Description="Depths">',
    '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">',
    '##FORMAT=<ID=GP,Number=G,Type=Float,Description="Probabilities">',
    '##FORMAT=<ID=HDS,Number=.,Type=Float,Description="Haplotypes">',
]


def write(path, records, n_samples=None):
    """``records`` have spaces for tabs."""
    lines = [record.replace(" ", "\t") for record in records]
    ids = [f"s{i}" for i in range(lines[0].count("\t") - 8 if n_samples is None else n_samples)]
    titles = "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *ids])
    path.write_text("\n".join([*META, titles, *lines]) + "\n")
    return path


def converted(path, kind):
    """A copy by bcftools: z is bgzipped, b is BCF, and u is BCF without compression."""
    copy = path.with_name(f"{path.stem}.{kind}.{'vcf.gz' if kind == 'z' else 'bcf'}")
    peers.run("bcftools", "view", f"-O{kind}", "-o", copy, path)
    return copy


def random_records(seed, n_records, n_samples, formats, *, most_alts=1, half_calls=False):
    """Phased or not, missing, haploid on X, and with dropped trailing fields."""
    rng = np.random.default_rng(seed)

    def cell(keys, n_alt, ploidy, is_sparse):
        alleles = [*map(str, rng.integers(0, n_alt + 1, ploidy))]
        if is_sparse and rng.random() < 0.1:
            alleles = [*alleles[:-1], "."] if half_calls and rng.random() < 0.5 else ["."] * ploidy
        n_genotypes = n_alt + 1 if ploidy == 1 else (n_alt + 1) * (n_alt + 2) // 2
        values = {
            "GT": "/|"[rng.integers(2)].join(alleles),
            "AD": f"{rng.integers(400)},{rng.integers(9)}",
            "DS": ",".join(f"{x:.3g}" for x in (ploidy * rng.dirichlet([0.3] * (n_alt + 1))[1:]).round(5)),
            "GP": ",".join(f"{x:.3f}" for x in rng.dirichlet([0.3] * n_genotypes)),
        }
        texts = [values[key] if key == "GT" or not is_sparse or rng.random() > 0.1 else "." for key in keys]
        return ":".join(texts[: 1 if is_sparse and rng.random() < 0.05 else None])

    for number in range(n_records):
        keys, n_alt = formats[rng.integers(len(formats))].split(":"), int(rng.integers(1, most_alts + 1))
        is_x, is_sparse = number > 0.8 * n_records and "GT" in keys, rng.random() < 0.5
        alts = ",".join("C" * (1 + i) for i in range(n_alt))
        cells = (cell(keys, n_alt, 1 if is_x and i % 2 else 2, is_sparse) for i in range(n_samples))
        site = f"{'X' if is_x else 1} {number + 1} v{number} A {alts} . PASS ."
        yield " ".join([site, ":".join(keys), *cells])


def read(*paths, wanted=None, **reading):
    return open_fileset(GenotypeFiles.of(paths, **reading), 2, wanted)


def dosages(fileset):
    (reader,) = fileset.parts
    return reader.read_dosages(np.arange(reader.n_variants))


def calls(fileset):
    (reader,) = fileset.parts
    packed, index = reader.read(np.arange(reader.n_variants))
    codes = packed[index, :, None] >> np.arange(0, 8, 2, dtype=np.uint8) & 3
    return np.array([2, np.nan, 1, 0])[codes.reshape(len(index), -1)[:, : reader.n_samples]]


def by_htslib(path, fields=("GT", "DS", "GP")):
    """The float64 dosage of each ALT allele, one sample at a time."""
    rows = []
    for record in cyvcf2.VCF(str(path)):
        n_alleles, present = len(record.ALT) + 1, [field for field in fields if field in record.FORMAT]
        field = next((field for field in present if field != "GT"), None)
        numbers = record.format(field).astype(float) if field else None
        genotypes = [each[:-1] for each in record.genotypes] if "GT" in present else [[-1, -1]] * len(numbers)
        for allele in range(1, n_alleles):
            rows.append([])
            for sample, called in enumerate(genotypes):
                stated = [] if field is None else numbers[sample][~np.isnan(numbers[sample])]
                if len(stated) and field == "DS":
                    dosage = stated[allele - 1] * 2 / len(called)
                elif len(stated):
                    pairs = [(a, b) for b in range(n_alleles) for a in range(b + 1)]
                    pairs = [(a, a) for a in range(n_alleles)] if len(stated) == n_alleles else pairs
                    dosage = np.average([pair.count(allele) for pair in pairs], weights=stated)
                else:
                    dosage = np.nan if -1 in called else called.count(allele) * 2 / len(called)
                rows[-1].append(dosage)
    return np.array(rows)
