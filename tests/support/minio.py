"""A MinIO server on 127.0.0.1."""

import functools
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from support.command import TIMEOUT_SECONDS
from support.servers import free_port, serving
from support.tools import tool


@dataclass(frozen=True)
class Minio:
    port: int
    key: str = "limno-test"
    secret: str = "not-a-real-secret"
    region: str = "us-east-1"
    scheme: str = "http"

    @property
    def endpoint(self):
        return f"{self.scheme}://127.0.0.1:{self.port}"

    @property
    def settings(self):
        """For limno.toml and PyIceberg."""
        return {
            "s3.endpoint": self.endpoint,
            "s3.access-key-id": self.key,
            "s3.secret-access-key": self.secret,
            "s3.region": self.region,
        }

    @property
    def variables(self):
        """The same as environment variables, which are deltalake's storage options too."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": self.region,
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def through(self, proxy):
        return replace(self, port=proxy.port, scheme=proxy.scheme)

    def filesystem(self):
        return _filesystem(self)

    def client(self, service="s3"):
        return _client(self, service)

    def new_bucket(self):
        """The URL of an empty bucket."""
        name = f"bucket-{uuid.uuid4().hex[:12]}"
        self.filesystem().create_dir(name)
        return f"s3://{name}"

    def objects(self, url):
        """The URLs of the objects below `url`."""
        from pyarrow import fs

        below = fs.FileSelector(url.partition("://")[2], recursive=True, allow_not_found=True)
        found = self.filesystem().get_file_info(below)
        return sorted(f"s3://{info.path}" for info in found if info.is_file)


# These two are slow to load and to make.
@functools.lru_cache(maxsize=1)
def _filesystem(minio):
    from pyarrow import fs

    return fs.S3FileSystem(
        endpoint_override=minio.endpoint,
        access_key=minio.key,
        secret_key=minio.secret,
        region=minio.region,
        allow_bucket_creation=True,
    )


@functools.lru_cache(maxsize=1)
def _client(minio, service):
    import boto3

    return boto3.client(
        service,
        minio.region,
        endpoint_url=minio.endpoint,
        aws_access_key_id=minio.key,
        aws_secret_access_key=minio.secret,
    )


def wait_until_ready(minio):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        with suppress(OSError), urllib.request.urlopen(f"{minio.endpoint}/minio/health/cluster"):
            return
        assert time.monotonic() < deadline, "MinIO never became ready"
        time.sleep(0.05)


@contextmanager
def start_minio(directory):
    minio = Minio(free_port())
    variables = {
        "HOME": str(directory),
        "MINIO_ROOT_USER": minio.key,
        "MINIO_ROOT_PASSWORD": minio.secret,
        "MINIO_UPDATE": "off",
        # It also answers at BUCKET.localhost, which libcurl takes for the loopback address.
        "MINIO_DOMAIN": "localhost",
        "MINIO_BROWSER": "off",
        # Or else it refuses a drive that is the machine's root disk.
        "MINIO_CI_CD": "on",
    }
    command = [tool("minio") / "bin/minio", "server", directory / "data"]
    with serving(
        [*command, "--address", f"127.0.0.1:{minio.port}"], directory, "API:", variables=variables
    ):
        wait_until_ready(minio)
        yield minio
