"""Models that users have saved must keep working, and no other file may do worse than be refused."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import hail_strat
from end_to_end.studies import read, scores, write_fileset
from hail_strat.data.model import Model

#: Two axes and the groups east and west, fitted by release 0.1.0 on simulated samples. Never rewrite it.
FORMAT_1 = Path(__file__).with_name("data") / "format_1.model"
with np.load(FORMAT_1) as archive:
    MEMBERS = dict(archive)
HEADER = json.loads(MEMBERS["header"].tobytes())
fuzzed = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture(autouse=True)
def dosages(_in_an_empty_folder):
    """New samples, drawn alternately at the frequencies that the model implies for each group."""
    shift = MEMBERS["loadings"][:, :1] @ MEMBERS["group_means"][:, :1].T / MEMBERS["scale"][:, None]
    frequencies = np.clip((MEMBERS["mean"][:, None] + shift) / 2, 0, 1)
    drawn = np.random.default_rng(0).binomial(2, frequencies[:, np.arange(40) % 2]).astype(float)
    drawn[::3, 0] = np.nan
    write_fileset("new", drawn)
    return drawn


def test_a_model_of_format_1_still_places_samples(run, dosages):
    assert HEADER["format_version"] == 1
    Path("saved.model").write_bytes(FORMAT_1.read_bytes())
    run("project --bfile new --model saved.model --out out")
    x = (dosages - MEMBERS["mean"][:, None]) * MEMBERS["scale"][:, None]
    expected = [np.linalg.lstsq(MEMBERS["loadings"][~np.isnan(c)], c[~np.isnan(c)])[0] for c in x.T]
    assert_allclose(scores(), expected / MEMBERS["shrinkage"], atol=1e-4)
    assert list(read("out.groups")["GROUP"]) == ["east", "west"] * 20


def write_model(entries=HEADER, **changes):
    members = MEMBERS | {"header": np.frombuffer(json.dumps(entries).encode(), np.uint8)} | changes
    content = io.BytesIO()
    np.savez(content, **{name: array for name, array in members.items() if array is not None})
    Path("changed.model").write_bytes(content.getvalue())


def test_a_later_format_asks_for_an_upgrade(refused):
    write_model(HEADER | {"format_version": 2})
    assert "Upgrade hail-strat" in refused("project --bfile new --model changed.model --out out")


class Intruder:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_pickle_is_never_loaded(refused):
    write_model(mean=np.array([Intruder()]))
    assert "not a readable model" in refused("project --bfile new --model changed.model --out out")


def assert_refused_or_usable():
    try:
        model = Model.load("changed.model")
        result = hail_strat.project("new", model, out="out", no_report=True)
    except hail_strat.InputError:
        return
    assert np.isfinite(result.fit.scores[result.samples["STATUS"] == "projected"]).all()


@fuzzed
@given(st.data())
def test_damaged_bytes(data):
    content = FORMAT_1.read_bytes()
    # The directory at the end is what no checksum covers.
    start = data.draw(st.integers(0, len(content)) | st.integers(len(content) - 1000, len(content)))
    end = start + data.draw(st.sampled_from([0, 1, 4, len(content)]))
    Path("changed.model").write_bytes(content[:start] + data.draw(st.binary(max_size=4)) + content[end:])
    assert_refused_or_usable()


@fuzzed
@given(
    st.sampled_from([name for name, array in MEMBERS.items() if array.dtype.kind == "f"]),
    st.floats() | st.sampled_from([0, -1, 1e-300, 1e-30, 1e-8, 1e8, 1e30]),
    st.sampled_from(["first", "all", "scale"]),
)
@example("loadings", 0, "all")
@example("shrinkage", 1e-300, "all")
@example("group_covariances", 1e-310, "scale")
def test_any_number(name, number, where):
    array = MEMBERS[name].astype(float)
    with np.errstate(all="ignore"):
        array.flat[0 if where == "first" else slice(None)] = array * number if where == "scale" else number
    write_model(**{name: array})
    assert_refused_or_usable()


@pytest.mark.parametrize("name", MEMBERS)
def test_any_shape_or_type(name):
    array = MEMBERS[name]
    shapes = [
        None,
        array[:0],
        array[1:],
        array.ravel()[0],
        array[..., None],
        array[::-1],
        np.r_[array, array],
    ]
    for changed in [*shapes, *(array.astype(kind) for kind in (bool, np.float32, complex, "U3", ">f8"))]:
        write_model(**{name: changed})
        assert_refused_or_usable()


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=3)


@fuzzed
@given(st.sampled_from(list(HEADER)), SCALARS | st.lists(SCALARS, min_size=1, max_size=3))
@example("groups", ["\ud800", "b"])
@example("groups", ["a\tb", "a\tb"])
@example("n_fitted", 10**400)
def test_any_header(key, value):
    write_model(HEADER | {key: value})
    assert_refused_or_usable()
