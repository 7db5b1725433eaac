"""A Spark standalone cluster and an S3 server, on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import sysconfig
import time
import urllib.request
import venv
from pathlib import Path

import psutil

from hail_sessions import SHORT_LIVED

HOST = "127.0.0.1"
SECRET = "not-a-real-secret"
START_SECONDS = 120
#: What workers must do without, by the start of its name in site-packages.
DRIVER_ONLY = (
    "hail",
    "plink_adapter",
    "polars",
    "_polars",
    "pandas",
    "scipy",
    "sklearn",
    "threadpoolctl",
    "chardet",
    "xopen",
)


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


def python_without(folder, *names):
    """A Python that has our environment's packages, except these and whatever a .pth file adds."""
    venv.create(folder, symlinks=True)
    (site,) = Path(folder).glob("lib/python*/site-packages")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith(names) and package.suffix != ".pth":
            (site / package.name).symlink_to(package)
    return str(Path(folder) / "bin" / "python")


def kill(process):
    """End a process that we started, with its descendants, at once."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


class Cluster:
    """A master and two workers. Each worker has a core for the tests' session, and one for another driver."""

    def __init__(self, folder):
        import pyspark

        self.folder, self.home = folder, Path(pyspark.__file__).parent
        self.port, self.web_port = free_port(), free_port()
        self.master = f"spark://{HOST}:{self.port}"
        self.processes = []

    def __enter__(self):
        self._start("master.Master", "--port", self.port, "--webui-port", self.web_port)
        for index in range(2):
            place = ("--webui-port", free_port(), "--work-dir", self.folder / f"worker{index}")
            self._start("worker.Worker", "--cores", 2, "--memory", "4g", *place, self.master)
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            kill(process)

    def wait_for_workers(self):
        deadline = time.monotonic() + START_SECONDS
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError), direct.open(f"http://{HOST}:{self.web_port}/json/") as page:
                if json.load(page)["aliveworkers"] == 2:
                    return
            time.sleep(0.2)
        raise TimeoutError(f"The cluster did not start: see the logs in {self.folder}")

    def _start(self, name, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
            "SPARK_HOME": str(self.home),
            "SPARK_LOCAL_DIRS": str(self.folder),
            "SPARK_DAEMON_JAVA_OPTS": SHORT_LIVED,
        }
        command = [self.home / "bin" / "spark-class", f"org.apache.spark.deploy.{name}", "--host", HOST]
        with open(self.folder / f"{len(self.processes)}.log", "w") as log:
            self.processes.append(
                psutil.Popen(
                    [*map(str, [*command, *arguments])],
                    cwd=self.folder,
                    env=environment,
                    stdout=log,
                    stderr=subprocess.STDOUT,
                )
            )


class ObjectStore:
    """moto's S3 server, which keeps its objects through a stop and a start."""

    def __init__(self):
        self.port = free_port()
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.port}",
            "AWS_ACCESS_KEY_ID": "not-a-real-key",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_MAX_ATTEMPTS": "1",
        }

    def start(self):
        from moto.server import ThreadedMotoServer

        self._server = ThreadedMotoServer(HOST, self.port, verbose=False)
        self._server.start()

    def stop(self):
        self._server.stop()
        # moto leaves the socket open, where a client would wait instead of being refused.
        self._server._server.server_close()

    def names(self, prefix):
        """Every object under a prefix, hidden ones too."""
        bucket, _, start = prefix.removeprefix("s3://").partition("/")
        return [
            item["Key"]
            for item in self.client.list_objects_v2(Bucket=bucket, Prefix=start).get("Contents", [])
        ]

    def read(self, url):
        bucket, _, key = url.removeprefix("s3://").partition("/")
        return self.client.get_object(Bucket=bucket, Key=key)["Body"].read()

    @property
    def client(self):
        import boto3

        return boto3.client("s3", endpoint_url=self.environment["AWS_ENDPOINT_URL"])


def run(*command, **environment):
    """Run a driver in a process of its own."""
    return subprocess.run(
        [*map(str, command)],
        env={**os.environ, "PYSPARK_DRIVER_PYTHON": sys.executable, **environment},
        capture_output=True,
        text=True,
        timeout=400,
    )
