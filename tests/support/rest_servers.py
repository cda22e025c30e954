"""Iceberg REST servers that were written elsewhere, on 127.0.0.1."""

from contextlib import contextmanager
from pathlib import Path

from support.jvm import QUICK_START
from support.servers import free_port, serving
from support.tools import tool


def java(jdk):
    return [tool(jdk) / "lib/jvm/bin/java", *QUICK_START, "-Xmx1G"]


@contextmanager
def start_iceberg_rest(directory, minio):
    """Iceberg's own, whose warehouse is `directory`/tables. Gives its port."""
    port = free_port()
    properties = minio.settings | {
        "type": "jdbc",
        "uri": f"jdbc:sqlite:{directory}/catalog.db",
        "jdbc.schema-version": "V1",
        "clients": 1,
        "warehouse": f"{directory}/tables",
        "io-impl": "org.apache.iceberg.io.ResolvingFileIO",
        "client.region": minio.region,
        "s3.path-style-access": "true",
    }
    jars = tool("iceberg-rest") / "jars/*"
    command = [
        *java("jdk"),
        "--class-path",
        jars,
        Path(__file__).with_name("RestServer.java"),
        str(port),
    ]
    command += [f"{key}={value}" for key, value in properties.items()]
    with serving(command, directory, "The catalog is ready"):
        yield port


@contextmanager
def start_nessie(directory, minio):
    """With its warehouse in a new bucket, for which it vends credentials. Gives its port."""
    port = free_port()
    s3 = {
        "endpoint": minio.endpoint,
        "sts-endpoint": minio.endpoint,
        "region": minio.region,
        "path-style-access": "true",
        "access-key": "urn:nessie-secret:quarkus:keys.minio",
        "client-iam.enabled": "true",
        "client-iam.assume-role": "arn:aws:iam::123456789012:role/any",
    }
    properties = {f"nessie.catalog.service.s3.default-options.{k}": v for k, v in s3.items()} | {
        "keys.minio.name": minio.key,
        "keys.minio.secret": minio.secret,
        "nessie.catalog.default-warehouse": "lake",
        "nessie.catalog.warehouses.lake.location": minio.new_bucket(),
        "quarkus.http.host": "127.0.0.1",
        "quarkus.http.port": port,
        "quarkus.management.host": "127.0.0.1",
        "quarkus.management.port": free_port(),
        "quarkus.otel.sdk.disabled": "true",
    }
    [jar] = (tool("nessie") / "jars").glob("*-runner.jar")
    flags = [f"-D{key}={value}" for key, value in properties.items()]
    command = [*java("jdk21"), *flags, "-jar", jar]
    with serving(command, directory, "Listening on", variables=minio.variables):
        yield port
