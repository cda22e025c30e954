"""The command, with tables in a bucket that it reaches through a proxy."""

import re
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from support.command import Limno, by_path
from support.minio import Minio
from support.proxy import Proxy, start_proxy

each_format = pytest.mark.parametrize("using", ["iceberg", "delta", "hudi"])

HUDI_METADATA = "/.hoodie/metadata/"
_COMMIT = re.compile(r"/(v\d+\.metadata\.json|\d{20}\.json|[\d_]+\.(delta|replace)?commit)$")


def is_commit(request):
    """Whether it is the one request that commits to a table at a path."""
    path = request.target.partition("?")[0]
    return request.method == "PUT" and HUDI_METADATA not in path and bool(_COMMIT.search(path))


@dataclass(frozen=True)
class Lake:
    minio: Minio
    proxy: Proxy
    limno: Limno
    url: str

    @property
    def path(self):
        return f"{self.url}/t"

    def create(self, using, clauses="", columns="id INT, n INT"):
        """Makes a table at `path`, and returns its name."""
        table = by_path(self.path, using)
        self.limno.sql(f"CREATE TABLE {table} ({columns}) {clauses}")
        return table

    def files(self, suffix=""):
        return [url for url in self.minio.objects(self.url) if url.endswith(suffix)]

    def read(self, url):
        with self.minio.filesystem().open_input_stream(url.partition("://")[2], None) as file:
            return file.read()

    def write(self, url, content):
        with self.minio.filesystem().open_output_stream(url.partition("://")[2], None) as file:
            file.write(content)

    def remove(self, url):
        self.minio.client().delete_object(Bucket=self.url[5:], Key=url[len(self.url) + 1 :])


@contextmanager
def open_lake(minio, limno):
    with start_proxy(minio.port) as proxy:
        limno.configure(minio.through(proxy).settings)
        yield Lake(minio, proxy, limno, minio.new_bucket())
