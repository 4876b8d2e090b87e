"""Real servers on loopback, each in a temporary folder of its own."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cr3t-word"
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _program(name):
    places = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"))]
    found = shutil.which(name, path=os.pathsep.join(places))
    assert found, f"{name} is not installed. .ci/run lists the packages that the tests need."
    return found


@contextmanager
def _running(command, folder, ready, stop=signal.SIGTERM, **options):
    log = Path(folder, "log")
    with log.open("w") as stream:
        process = subprocess.Popen(command, stdout=stream, stderr=stream, cwd=folder, **options)
    try:
        deadline = time.monotonic() + 180
        while ready not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield
    finally:
        process.send_signal(stop)
        process.wait()


@contextmanager
def postgresql():
    # It refuses to run as root.
    port, user = free_port(), {"user": "postgres"} if IS_ROOT else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, "postgres")
        create = "-D data -U tester -A md5 --pwfile password -E UTF8 --locale C.UTF-8 --no-sync"
        subprocess.run(
            [_program("initdb"), *create.split()],
            cwd=folder,
            check=True,
            capture_output=True,
            **user,
        )
        start = f"-D data -p {port} -h 127.0.0.1 -k {folder} -F"
        with _running(
            [_program("postgres"), *start.split()],
            folder,
            "ready to accept",
            signal.SIGQUIT,
            **user,
        ):
            yield f"postgresql://tester:{PASSWORD}@127.0.0.1:{port}"


@contextmanager
def mariadb():
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", *["--user=root"] * IS_ROOT]
        subprocess.run(
            [_program("mariadb-install-db"), *common, "--skip-test-db"],
            check=True,
            capture_output=True,
        )
        Path(folder, "start.sql").write_text(
            f"create user tester identified by '{PASSWORD}';\ngrant all on *.* to tester;\n"
        )
        start = (
            f"--port={port} --bind-address=127.0.0.1 --socket={folder}/socket "
            f"--init-file={folder}/start.sql --character-set-server=utf8mb4 "
            "--innodb-flush-log-at-trx-commit=0"
        )
        with _running(
            [_program("mariadbd"), *common, *start.split()],
            folder,
            "ready for connections",
            signal.SIGKILL,
        ):
            yield f"mysql://tester:{PASSWORD}@127.0.0.1:{port}"


_ON_LOOPBACK = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}


@contextmanager
def _spark_server(main, ready, settings):
    """In a zone that is not UTC."""
    settings |= {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    command = [
        Path(sys.executable).with_name("spark-submit"),
        "--master=local[2]",
        *(f"--conf={name}={value}" for name, value in settings.items()),
        f"--class=org.apache.spark.sql.{main}",
        "spark-internal",
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        _running(command, folder, ready, signal.SIGKILL, env=os.environ | _ON_LOOPBACK),
    ):
        yield


@contextmanager
def hive():
    port = free_port()
    settings = {
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.hive.server2.thrift.port": port,
        "spark.hadoop.hive.server2.thrift.bind.host": "127.0.0.1",
    }
    with _spark_server(
        "hive.thriftserver.HiveThriftServer2", "HiveThriftServer2 started", settings
    ):
        yield f"hive://127.0.0.1:{port}"


@contextmanager
def spark_connect():
    port = free_port()
    settings = {
        "spark.connect.grpc.binding.port": port,
        "spark.connect.grpc.binding.address": "127.0.0.1",
    }
    with _spark_server("connect.service.SparkConnectServer", "Connect server started", settings):
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def spark_home():
    """The environment of a local cluster, whose workers write into Spark's home."""
    import pyspark

    with tempfile.TemporaryDirectory() as folder:
        for name in ("bin", "jars", "python"):
            Path(folder, name).symlink_to(Path(pyspark.__file__).with_name(name))
        yield _ON_LOOPBACK | {"SPARK_HOME": folder, "SPARK_SCALA_VERSION": "2.13"}


@contextmanager
def s3():
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with tempfile.TemporaryDirectory() as folder, _running(command, folder, "Running on"):
        yield f"http://127.0.0.1:{port}"


def s3_environment(url):
    return {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
