"""A VariantDataset, whose reference calls are kept apart from its variants, as a plain MatrixTable."""

from typing import Any

import hail as hl

from hail_strat.data.settings import EntrySettings
from hail_strat.inputs.hail.entries import entry_field
from plink_adapter.errors import InputError

#: Entry fields that the gVCF combiner makes.
_SPARSE_FIELDS = {"LA", "LGT", "gvcf_info"}
_PROBED_ROWS = 200
#: Sparse data has at least this many absent entries, and as many ALT calls, for each reference call.
_MIN_EXCESS = 3


def call_field_of(variant_data: Any, given: EntrySettings) -> str:
    if given.dosage_field is not None:
        raise InputError("A VariantDataset has no dosages in its reference blocks. Leave dosage_field= out.")
    usual = "GT" if "GT" in variant_data.entry else "LGT"
    return entry_field(variant_data, usual if given.call_field is None else given.call_field, "call_field")


def split_variants(vds: Any, variant_data: Any, call_field: str) -> Any:
    """``variant_data`` with a row for each ALT allele, and the one entry field GT."""
    is_local = call_field in ("LGT", "LPGT") and "LA" in variant_data.entry
    alleles = variant_data.LA if is_local else hl.range(hl.len(variant_data.alleles))
    calls = variant_data.select_entries(LGT=variant_data[call_field], LA=alleles)
    split = hl.vds.split_multi(hl.vds.VariantDataset(vds.reference_data, calls), filter_changed_loci=True)
    return split.variant_data


def with_reference_calls(vds: Any, split: Any) -> Any:
    """A sample is homozygous reference where one of its blocks covers the row; with none, it is missing."""
    blocks = vds.reference_data
    # Hail fills in 0/0 for blocks that have no call, and carries every other field along the genome.
    used = [name for name in blocks.entry if name in ("END", "LEN", "GT", "LGT")]
    blocks = blocks.select_entries(*used)
    if "LGT" in used and "GT" not in used:
        blocks = blocks.rename({"LGT": "GT"})
    return hl.vds.to_dense_mt(hl.vds.VariantDataset(blocks, split))


def refuse_sparse(mt: Any) -> None:
    """The fields are the same once the reference calls are filled in, so the first rows must tell."""
    calls = [name for name in ("GT", "LGT") if mt.entry.dtype.get(name) == hl.tcall]
    if not calls or not _SPARSE_FIELDS & set(mt.entry):
        return
    rows = (
        mt.filter_rows(hl.len(mt.alleles) > 1).localize_entries("_genotypes", "_samples").head(_PROBED_ROWS)
    )

    def count(is_counted: Any) -> Any:
        return hl.agg.sum(hl.len(rows._genotypes.filter(is_counted)))

    n_absent, n_alt, n_reference = rows.aggregate(
        (
            count(hl.is_missing),
            count(lambda entry: entry[calls[0]].is_non_ref()),
            count(lambda entry: entry[calls[0]].is_hom_ref()),
        )
    )
    if _MIN_EXCESS * n_reference < min(n_absent, n_alt):
        raise InputError(
            "This MatrixTable is sparse, like the variant_data of a VariantDataset: it lacks the reference "
            "calls, which would count as missing and give false hits. Give the VariantDataset itself."
        )
