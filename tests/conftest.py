import os
from pathlib import Path

import pytest

import peers

# Nothing that the tests start may listen beyond loopback or ask a cloud for credentials.
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["NO_GCE_CHECK"] = "true"
# gcsfs would ask a metadata server where it runs, and Google's gRPC service for a bucket's type.
os.environ["GCSFS_NO_TELEMETRY"] = "true"
os.environ["GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT"] = "false"


@pytest.fixture(scope="session")
def data_dir():
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HAIL_STRAT_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        peers.unavailable(f"no public test data at {folder}; set HAIL_STRAT_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def public(data_dir):
    """The PLINK prefix of a public set, by name."""

    def prefix(name):
        if not (data_dir / name).is_dir():
            peers.unavailable(f"no {name} in {data_dir}; docs/testing.md says where to get it")
        return str(data_dir / name / name)

    return prefix
