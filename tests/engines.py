"""The three query engines, as fixtures. Each `load`s tables and says how `nephrisk.cohort` can find them."""

import os
import shutil
import socket
import subprocess
import tempfile
import warnings
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv
from support import need

PASSWORD = "s3cret-of-the-reader"
SPARK = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")]  # PySpark's own
ENGINES = ["duck", pytest.param("postgres", marks=pytest.mark.slow), pytest.param("spark", marks=SPARK)]
_numbers = count()


def write_folder(tables, folder, suffix="csv"):
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        (csv.write_csv if suffix == "csv" else pq.write_table)(pa.table(table), folder / f"{name}.{suffix}")
    return folder


class Duck:
    def __init__(self, folder):
        self.folder = folder

    def load(self, tables):
        return {"records": write_folder(tables, self.folder / str(next(_numbers)))}


class Postgres:
    """A server on loopback. Queries come from a role that may only read, and can't make temporary tables."""

    def __init__(self, port, process):
        self.port, self.process = port, process
        self.url = f"postgresql://reader:{PASSWORD}@127.0.0.1:{port}/postgres"

    def as_owner(self):
        import psycopg

        return psycopg.connect(host="127.0.0.1", port=self.port, user="owner", password="owner", dbname="postgres")

    def load(self, tables):
        schema = f"records{next(_numbers)}"
        kinds = {"string": "text", "int64": "bigint", "double": "float8", "date32[day]": "date", "null": "text"}
        with self.as_owner() as owner:
            owner.execute(f"CREATE SCHEMA {schema}; GRANT USAGE ON SCHEMA {schema} TO reader")
            for name, table in tables.items():
                table = pa.table(table)
                columns = ", ".join(f'"{field.name}" {kinds[str(field.type)]}' for field in table.schema)
                owner.execute(f"CREATE TABLE {schema}.{name} ({columns}); GRANT SELECT ON {schema}.{name} TO reader")
                with owner.cursor().copy(f"COPY {schema}.{name} FROM STDIN") as copy:
                    for row in table.to_pylist():
                        copy.write_row(row.values())
        return {"records": self.url, "schema": schema}


class Spark:
    def __init__(self, session, folder):
        self.session, self.folder = session, folder

    def load(self, tables):
        schema = f"records{next(_numbers)}"
        folder = write_folder(tables, self.folder / schema, "parquet")
        self.session.sql(f"CREATE DATABASE {schema}")
        for name in tables:
            self.session.sql(f"CREATE TABLE {schema}.{name} USING parquet LOCATION '{folder / name}.parquet'")
        return {"records": "pyspark://", "schema": schema}


@pytest.fixture(scope="session")
def duck(tmp_path_factory):
    return Duck(tmp_path_factory.mktemp("duck"))


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@contextmanager
def running_postgres():
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    need(programs, "Debian's postgresql package")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root

    with tempfile.TemporaryDirectory(prefix="postgres-") as home:

        def run(program, *arguments):
            subprocess.run([programs[-1] / program, *arguments], user=user, cwd=home, check=True, capture_output=True)

        Path(home, "password").write_text("owner")
        for path in (home, Path(home, "password")) if user else ():
            shutil.chown(path, user)
        run("initdb", "-D", "data", "-U", "owner", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)
        try:
            server = Postgres(port, int(Path(home, "data", "postmaster.pid").read_text().split()[0]))
            with server.as_owner() as owner:
                owner.execute(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'")
                owner.execute("REVOKE TEMPORARY, CREATE ON DATABASE postgres FROM PUBLIC")
            yield server
        finally:
            run("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    need(shutil.which("java"), "Java, for Spark")
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.log.level": "OFF",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # The tables are tiny, so the time goes into planning, compiling and describing queries.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.constraintPropagation.enabled": "false",
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.artifact.isolation.enabled": "false",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)  # PySpark leaves its Java process to end with ours
        session = SparkSession.builder.config(map=settings).getOrCreate()
    yield Spark(session, folder)
    session.stop()


@pytest.fixture(scope="session", params=ENGINES)
def engine(request):
    return request.getfixturevalue(request.param)
