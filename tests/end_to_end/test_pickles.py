"""A result is plain data: it leaves no thread behind, and its pickle does all that it does."""

import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import hail_strat
import peers
from end_to_end.studies import contents, diseases, draw, heights, read, write_columns, write_fileset
from hail_strat.data.settings import ResourceSettings
from hail_strat.genotypes.source import Genotypes
from hail_strat.genotypes.threads import ThreadEngine
from hail_strat.inputs.files import FileSource
from plink_adapter.plink_filesets import open_filesets

N = 90
COMMANDS = {
    "pca": lambda: hail_strat.pca("data", k=2, grm=True, labels=read("labels")),
    "eigenstrat": lambda: hail_strat.eigenstrat("data", read("traits"), np.arange(N) % 7, k=2),
    "mixed": lambda: hail_strat.eigenstrat("data", "traits", k=2, mixed=True),
    "project": lambda: hail_strat.project("data", hail_strat.pca("data", k=2, labels="labels")),
    "laplacian": lambda: hail_strat.laplacian("data", k=2),
    "aims": lambda: hail_strat.aims("data", 10, labels="labels", splits=1),
    "demo": lambda: hail_strat.demo("demo", no_report=True),
}


@pytest.fixture(autouse=True)
def _study(_in_an_empty_folder):
    write_fileset("data", draw(N, 300, missing=0.02), chromosomes=np.repeat(["1", "2", "3"], 100))
    write_columns("traits", HEIGHT=heights(N), ILL=diseases(N))
    write_columns("labels", GROUP=np.array(["east", "west"])[np.arange(N) % 2])


@pytest.mark.parametrize("command", COMMANDS)
def test_a_pickle_gives_what_the_result_gives(command):
    threads = set(threading.enumerate())
    result = COMMANDS[command]()
    assert set(threading.enumerate()) <= threads
    copy = pickle.loads(pickle.dumps(result))

    assert (repr(copy), copy.summary) == (repr(result), result.summary)
    assert (result.assoc is not None) == (result.command == "eigenstrat")
    for table in ("samples", "axes", "assoc", "aims"):
        if getattr(result, table) is not None:
            assert_frame_equal(getattr(copy, table), getattr(result, table), check_exact=True)
    ours, theirs = (contents(each.write("out")) for each in (copy, result))
    assert [name for name in ours | theirs if ours[name] != theirs[name]] == []
    name = "HEIGHT" if result.cohort.has_several_phenotypes else None
    ours, theirs = (next(each.residualize(phenotype=name)) for each in (copy, result))
    assert np.isfinite(theirs.genotypes).any()
    assert_array_equal(ours.genotypes, theirs.genotypes)
    assert_array_equal(ours.phenotype, theirs.phenotype)
    assert set(threading.enumerate()) <= threads


def test_a_pickle_holds_no_genotypes_and_notices_that_they_have_changed():
    write_fileset("tall", draw(2000, 3000))
    content = pickle.dumps(hail_strat.pca("tall", k=1, preset="paper"))
    assert len(content) < Path("tall.bed").stat().st_size
    write_fileset("tall", draw(2000, 3000, seed=1))
    with pytest.raises(hail_strat.InputError, match=r"tall\.bed has changed"):
        next(pickle.loads(content).residualize())


def test_a_pgen_reader_that_was_pickled_without_the_kernel_still_gives_every_dosage_a_call():
    peers.run("plink2", "--dummy", 50, 200, "dosage-freq=0.5", "--seed", 1, "--out", "d")
    source = FileSource([], [], open_filesets(["d"]).parts)
    with pickle.loads(pickle.dumps(source)).reopen(ResourceSettings()) as readers, ThreadEngine(1) as threads:
        calls = Genotypes.of(readers.parts, threads).collect().dosages()
    assert_array_equal(np.isnan(calls), np.isnan(source.parts[0].read_dosages(np.arange(200))))
