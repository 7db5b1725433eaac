"""Groups with an error rate, and ancestry proportions."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hail_strat
import naive
from benchmarks.ancestry import REGIONS, make_inputs
from cohorts import populations, read_table, sample_table, write_fileset
from hail_strat.methods import membership
from hail_strat.methods.groups import Groups

FORMAT_1 = Path(__file__).parents[1] / "end_to_end" / "data" / "format_1.model"
#: The first two are the names of other columns, and Polars reads the last as a pattern.
NAMES = np.array(["IID", "IID_group", "^.*$"])


@pytest.mark.parametrize("k", [1, 2, 10])
def test_assignment_matches_one_t_distribution_per_sample_and_group(k):
    random, sizes = np.random.default_rng(k), [3, 12, 200]
    members = [random.normal(size=(n, k)) @ random.normal(size=(k, k)) + 4 * i for i, n in enumerate(sizes)]
    groups = Groups.of(np.vstack(members), np.repeat(["a", "b", "c"], sizes))
    scatters = [(n - 1) * np.atleast_2d(np.cov(rows.T)) for n, rows in zip(sizes, members, strict=True)]
    pooled = sum(scatters) / (sum(sizes) - 3)
    spreads = [
        (s + (k + 2) * pooled) / (n + k + 1) * (1 + 1 / n) for n, s in zip(sizes, scatters, strict=True)
    ]
    assert_allclose(groups.spreads(), spreads, atol=1e-6)

    noise = np.eye(k) * np.linalg.eigvalsh(pooled).min() / 10
    scores = groups.means[0] + random.normal(size=(60, k)) * np.geomspace(0.1, 100, 60)[:, None]
    sparsity, degrees = random.uniform(1, 30, 60), np.minimum(np.add(sizes, k + 1), 30)
    found = membership.Membership.of(groups, noise).assign(scores, np.ones_like(scores), sparsity)
    assert 0 < (found.group < 0).sum() < 60
    for score, factor, group, probability, distance in zip(scores, sparsity, *found, strict=True):
        shapes, offsets = spreads + (factor - 1) * noise, score - groups.means
        densities = [stats.multivariate_t.pdf(offsets[g], shape=shapes[g], df=degrees[g]) for g in range(3)]
        best = np.argmax(densities)
        square = offsets[best] @ np.linalg.solve(shapes[best], offsets[best])
        is_member = stats.f.sf(square / k, k, degrees[best]) > membership.ERROR_RATE
        assert group == (best if is_member else -1)
        assert_allclose(distance**2, square, rtol=0.02)
        assert_allclose(probability, densities[best] / sum(densities) if is_member else np.nan, atol=0.01)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Three populations of 80 with every other sample labelled, then 12 children of the first two."""
    random = np.random.default_rng(0)
    dosages, groups = populations(random, 6000, [92, 92, 80], 0.1)
    is_parent = (np.arange(264) % 92 < 12) & (groups < 2)
    children = random.binomial(1, dosages[:, is_parent] / 2).reshape(-1, 2, 12).sum(axis=1)
    dosages, groups = np.hstack([dosages[:, ~is_parent], children]), groups[~is_parent]
    dosages[random.random(6000) < 0.08, 1] = np.nan
    prefix = write_fileset(tmp_path_factory.mktemp("cohort") / "d", dosages)
    labels = sample_table(prefix)[:240].assign(group=NAMES[groups])[::2]
    return prefix, labels, np.vstack([np.eye(3)[groups], np.tile([0.5, 0.5, 0], (12, 1))])


@pytest.mark.parametrize(
    ("command", "options", "error"), [("pca", {}, 0.02), ("aims", {"size": 200, "splits": 0}, 0.04)]
)
def test_a_partly_labelled_run_describes_every_sample(cohort, tmp_path, command, options, error):
    prefix, labels, truth = cohort
    result = getattr(hail_strat, command)(
        prefix, labels=labels, out=tmp_path / "p", no_report=True, kinship=False, **options
    )
    assert result.fit.roles.fitted.all()
    assigned = result.samples["GROUP"]
    assert assigned[:240:2].isna().all()
    assert (assigned[1:240:2] == NAMES[truth[1:240:2].argmax(axis=1)]).all()
    assert (assigned[240:] == "none").all()
    assert read_table(tmp_path / "p.groups")["GROUP"].tolist() == assigned.dropna().tolist()

    placed = hail_strat.project(prefix, tmp_path / "p.model")
    for table in (read_table(tmp_path / "p.ancestry"), result.ancestry, placed.ancestry):
        assert list(table) == ["FID", "IID", "IID_group_group", "IID_group", "^.*$"]
        assert table["IID"].tolist() == result.samples["IID"].tolist()
        assert_allclose(table.iloc[:, 2:].sum(axis=1), 1, atol=1e-5)
        assert np.sqrt(np.mean((table.iloc[:, 2:].to_numpy() - truth) ** 2)) < error


def test_missing_calls_do_not_make_a_fitted_sample_admixed(cohort):
    prefix, labels, _ = cohort
    result = hail_strat.pca(prefix, labels=labels)
    assert result.samples["STATUS"][1] == "fitted"
    assert_allclose(
        result.ancestry.iloc[1, 2:].tolist(),
        hail_strat.project(prefix, result).ancestry.iloc[1, 2:].tolist(),
        atol=0.01,
    )


def test_none_is_no_group_when_assignments_come_back_as_labels(cohort, tmp_path):
    prefix, labels, _ = cohort
    hail_strat.pca(prefix, labels=labels, out=tmp_path / "p", no_report=True)
    assert "none" in set(read_table(tmp_path / "p.groups")["GROUP"])
    assert hail_strat.pca(prefix, labels=tmp_path / "p.groups").fit.model.groups.names == sorted(NAMES)


def test_a_sample_without_calls_has_no_proportions(cohort, tmp_path):
    prefix, labels, _ = cohort
    dosages = naive.read_dosages(prefix)[:, :3]
    dosages[:, 2] = np.nan
    placed = hail_strat.project(write_fileset(tmp_path / "d", dosages), hail_strat.pca(prefix, labels=labels))
    assert placed.ancestry.iloc[:, 2:].isna().sum(axis=1).tolist() == [0, 0, 3]


def test_a_model_of_format_1_gives_proportions(tmp_path):
    with np.load(FORMAT_1) as model:
        shift = model["loadings"][:, :1] @ model["group_means"][:, :1].T / model["scale"][:, None]
        frequencies = np.clip((model["mean"][:, None] + shift) / 2, 0, 1)
    dosages = np.random.default_rng(0).binomial(2, frequencies @ np.tile([[0.3], [0.7]], 200)).astype(float)
    placed = hail_strat.project(write_fileset(tmp_path / "d", dosages), FORMAT_1, shrinkage=False)
    assert_allclose(placed.ancestry[["east", "west"]].mean(), [0.3, 0.7], atol=0.02)


def test_gujaratis_get_no_group_from_a_reference_without_south_asia(public):
    reference, new = public("kg1092_overlap"), public("hapmap3_overlap")
    fitted = hail_strat.pca(reference, labels=Path(reference).with_name("labels.tsv"), label_name="region")
    groups = hail_strat.project(new, fitted.fit.model).samples["GROUP"]
    truth = read_table(Path(new).with_name("labels.tsv"))
    shares = (groups == truth["region"].replace("SAS", "none")).groupby(truth["population"]).mean()
    # Most of these, but none of GIH and CHD, are in the reference too.
    assert shares[["GIH", "CEU", "TSI", "CHB", "CHD", "JPT", "YRI", "LWK"]].min() >= 0.95


def test_proportions_of_mosaics_of_held_out_genomes(public, tmp_path):
    truth = make_inputs(Path(public("kg2504")), tmp_path, n_mosaics=300, seed=1)
    fitted = hail_strat.pca(tmp_path / "reference", labels=tmp_path / "labels.tsv")
    found = hail_strat.project(tmp_path / "mosaics", fitted).ancestry[list(REGIONS)].to_numpy()
    assert np.sqrt(np.mean((found - truth) ** 2)) < 0.025
