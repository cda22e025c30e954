"""Spark with executors that are processes of their own, and ways to make those fail."""

import os
import signal
import site
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyspark import TaskContext
from pyspark.sql import SparkSession

from limno import _native
from support.command import CHECKOUT
from support.jvm import JAVA_HOME, QUICK_START, STAY_LOCAL, TOOLS
from support.tools import tool

JAVA_OPTIONS = " ".join(QUICK_START)


def spark_variables(directory):
    """The environment of a Python that has limno and PySpark, and writes only in `directory`."""
    # Workers keep their files in Spark's home.
    home = directory / "home"
    home.mkdir()
    for part in "bin", "jars", "python":
        (home / part).symlink_to(TOOLS / "spark/python/pyspark" / part)
    # Only a site directory's .pth files are read, and setuptools supplies distutils by one.
    setuptools = str(tool("setuptools") / "python")
    (directory / "sitecustomize.py").write_text(f"import site; site.addsitedir({setuptools!r})")
    paths = [directory, CHECKOUT / "build/python", CHECKOUT / "tests", TOOLS / "spark/python"]
    return STAY_LOCAL | {
        "JAVA_HOME": str(JAVA_HOME),
        "LIMNO_CACHE_DIR": str(directory / "cache"),
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": ":".join(map(str, [*paths, tool("pandas") / "python"])),
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_DIRS": str(directory),
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.12",
    }


@contextmanager
def start_cluster(directory):
    os.environ.update(spark_variables(directory))
    for name in "setuptools", "pandas":
        site.addsitedir(str(tool(name) / "python"))
    settings = {
        "spark.master": "local-cluster[2, 1, 1024]",
        "spark.driver.extraJavaOptions": JAVA_OPTIONS,
        "spark.executor.extraJavaOptions": JAVA_OPTIONS,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.warehouse.dir": str(directory / "unused"),
        "spark.sql.session.timeZone": "Asia/Kolkata",
        "spark.sql.shuffle.partitions": 3,
        "spark.sql.adaptive.enabled": False,
        "spark.limno.task.memory": "512MiB",
    }
    with SparkSession.builder.config(map=settings).getOrCreate() as session:
        session.sparkContext.setLogLevel("FATAL")
        yield session


def _kill_this_executor():
    # A Python worker is the child of a daemon, which the executor started.
    executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
    assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
    os.kill(executor, signal.SIGKILL)
    os._exit(1)


@dataclass(frozen=True)
class Unlucky:
    """An executor whose first attempt at task 1 writes its files, notes so, and then fails."""

    note: Path
    is_killed: bool

    def __call__(self, _allowance):
        return self

    def write(self, *arguments):
        return self._lose(_native.JobExecutor(2**29, 1).write(*arguments))

    def run(self, *arguments):
        return self._lose(_native.JobExecutor(2**29, 1).run(*arguments))

    def _lose(self, result):
        if TaskContext.get().partitionId() != 1 or self.note.exists():
            return result
        self.note.write_bytes(result)
        if self.is_killed:
            _kill_this_executor()
        raise RuntimeError("the attempt is lost")
