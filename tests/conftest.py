import contextlib
import json
import os
import shlex
import sys
from dataclasses import dataclass

import databases
import pytest
import servers

from tieout.cli.main import run
from tieout.runner.workspace import Workspace


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped in CI: {report.longrepr}"
    return report


def pytest_collection_modifyitems(items):
    """Spark has no paths of its own for large inputs that a property would reach."""
    items[:] = [each for each in items if not ("as if large" in each.name and "spark" in each.name)]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def check(self):
        return json.loads(self.out)["checks"][0]


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command line in this process."""
    monkeypatch.setenv("COLUMNS", "100")

    def ran(line):
        status = run(shlex.split(line))
        return Ran(status, *capsys.readouterr())

    return ran


@pytest.fixture
def as_if_large(monkeypatch):
    """Makes small inputs take every shortcut that large ones take."""
    monkeypatch.setattr("tieout.checks.readings.SAMPLE_ROWS", (20, 20))
    monkeypatch.setattr("tieout.checks.rows.sift.CONTROL_ROWS", 1)
    monkeypatch.setattr("tieout.checks.rows.sift._SHARE_WORTH_FETCHING", 1)
    monkeypatch.setattr("tieout.checks.rows.pairing.BY_PLACE_FROM_ROWS", 1)
    monkeypatch.setattr("tieout.checks.rows.pairing._BATCH", 7)
    monkeypatch.setattr("tieout.datasets.files.VERBATIM_FROM_BYTES", 0)
    monkeypatch.setattr("tieout.datasets.records._CHUNK", 700)


@pytest.fixture(scope="session")
def _postgresql_server():
    with servers.postgresql() as url:
        yield url


@pytest.fixture(scope="session")
def _mariadb_server():
    with servers.mariadb() as url:
        yield url


@pytest.fixture(scope="session")
def _hive_server():
    with servers.hive() as url:
        yield url


@pytest.fixture(scope="session")
def _s3_server():
    with servers.s3() as url:
        yield url


@pytest.fixture
def s3(_s3_server, monkeypatch):
    """An empty bucket, which the environment leads to."""
    import s3fs

    for name, value in servers.s3_environment(_s3_server).items():
        monkeypatch.setenv(name, value)
    files, bucket = s3fs.S3FileSystem(skip_instance_cache=True), databases.fresh_name()
    files.mkdir(bucket)
    return files, f"s3://{bucket}"


@pytest.fixture
def database(request):
    """Makes an empty database of some system."""
    return lambda system: databases.create(
        system, lambda server: request.getfixturevalue(f"_{server}_server")
    )


@pytest.fixture(params=["small", "as if large"])
def at_any_size(request):
    if request.param != "small":
        request.getfixturevalue("as_if_large")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session for all tests, with settings that would give other answers if Tieout used them."""
    from pyspark.sql import SparkSession

    home = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m -XX:+UseSerialGC -Dderby.system.home={home}",
        "spark.ui.enabled": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.ansi.enabled": "false",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.warehouse.dir": str(home / "warehouse"),
    }
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    with contextlib.chdir(home):
        session = SparkSession.builder.config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def on_spark(spark, monkeypatch):
    """Spark runs whatever names no engine."""
    use = Workspace.use
    monkeypatch.setattr(Workspace, "use", lambda self, engine: use(self, spark))


@pytest.fixture(params=["duckdb", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))])
def on_each_engine(request):
    if request.param == "spark":
        request.getfixturevalue("on_spark")
