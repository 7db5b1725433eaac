"""Ancestry proportions as a Table."""

from numpy.testing import assert_allclose

import hail_strat


def test_proportions_are_keyed_by_column_whatever_the_groups_are_called(hl, mt):
    result = hail_strat.pca(mt, labels=hl.dict({"a": "s", "b": "West Africa", "c": "x.1"})[mt.batch])
    table = result.ancestry
    assert list(table.key) == ["s"]
    assert list(table.row_value) == ["West Africa", "s_group", "x.1"]
    rows = {row.s: [row[name] for name in table.row_value] for row in table.collect()}
    assert_allclose([rows[sample] for sample in mt.s.collect()], result.fit.ancestry.to_numpy())
