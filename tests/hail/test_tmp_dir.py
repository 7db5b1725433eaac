"""A cluster whose own filesystem is not the local one, so that Hail's tmp_dir is at a URL."""

import os
import sys
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

import hail_sessions
import hail_strat
from cluster_parts import run
from hail_strat.inputs.hail.folders import temporary_folder

#: Hadoop's mount table stands in for HDFS.
STORE = "viewfs://store"
CONF = {
    "spark.hadoop.fs.defaultFS": f"{STORE}/",
    "spark.hadoop.fs.viewfs.mounttable.store.linkFallback": "file:///",
}


class Mounted(LocalFileSystem):
    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix(STORE))


def test_a_bare_tmp_dir_is_on_the_filesystem_of_the_cluster(study, tmp_path):
    """In a process of its own, since a JVM keeps the settings that it started with."""
    done = run(sys.executable, __file__, study.prefix, tmp_path, PYTHONPATH=os.pathsep.join(sys.path))
    assert done.returncode == 0, done.stderr


def check(prefix, folder):
    fsspec.register_implementation("viewfs", Mounted)
    hl = hail_sessions.start(Path(folder), **CONF)
    with temporary_folder() as temporary:
        assert temporary.startswith(STORE)
    result = hail_strat.eigenstrat(hail_sessions.imported(hl, prefix), chr="1", k=2)
    assert not hail_sessions.temporary_files(hl)
    hail_sessions.assert_same_result(result, hail_strat.eigenstrat(prefix, chr="1", k=2))
    hail_sessions.assert_assoc_is_that_of_the_files(result)


if __name__ == "__main__":
    check(*sys.argv[1:])
