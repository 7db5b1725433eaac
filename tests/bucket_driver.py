"""A driver whose tmp_dir is a bucket: ``python bucket_driver.py MASTER PREFIX FOLDER``."""

import os
import sys
from pathlib import Path

import hail_sessions
import hail_strat
from folder_bucket import BUCKET, hadoop_mount, objects


def check(master, prefix, folder):
    folder = Path(folder)
    conf = {"spark.cores.max": "1", "spark.executorEnv.AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"]}
    conf |= hadoop_mount(folder / BUCKET)
    hl = hail_sessions.start(folder, master, tmp_dir=f"s3://{BUCKET}/tmp", **conf)
    result = hail_strat.eigenstrat(hail_sessions.imported(hl, prefix, n_partitions=2), k=2)
    assert result.engine == "spark"
    left = {key.split("/")[2].partition("-")[0] for key in objects(folder / BUCKET) if "hail-strat-" in key}
    assert left == {"keys", "statistics"}, left
    hail_sessions.assert_same_result(result, hail_strat.eigenstrat(prefix, k=2))
    hail_sessions.assert_assoc_is_that_of_the_files(result)


if __name__ == "__main__":
    check(*sys.argv[1:])
