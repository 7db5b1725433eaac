"""A MatrixTable's dosage stands in for a missing call."""

import numpy as np
from numpy.testing import assert_array_equal

from hail_strat.data.keywords import settings_of
from hail_strat.pipeline.opening import open_study


def test_a_dosage_without_a_call_is_given_one(hl):
    mt = hl.utils.range_matrix_table(300, 53, n_partitions=3)
    mt = mt.key_rows_by(locus=hl.locus("1", 1 + mt.row_idx), alleles=["A", "G"])
    mt = mt.key_cols_by(s=hl.str(mt.col_idx))
    count, kind = (mt.row_idx + mt.col_idx) % 2, (2 * mt.row_idx + mt.col_idx) % 5
    mt = mt.annotate_entries(
        GT=hl.or_missing(kind > 1, hl.unphased_diploid_gt_index_call(count)),
        DS=hl.or_missing(kind > 0, count + 0.3),
    )
    with open_study(mt, settings_of("eigenstrat", {"dosage_field": "DS"})) as (study, _):
        calls = study.genotypes.collect().dosages()
    rows, columns = np.indices(calls.shape)
    excess, kinds = calls - (rows + columns) % 2, (2 * rows + columns) % 5
    assert_array_equal(np.isnan(calls), kinds == 0)
    assert not excess[kinds > 1].any()
    assert set(excess[kinds == 1]) == {0, 1}
    assert 0.2 < excess[kinds == 1].mean() < 0.4
