"""A Trino server on 127.0.0.1, with Iceberg's connector as the catalog `iceberg`."""

import json
import time
import urllib.request
from contextlib import contextmanager

from support.command import TIMEOUT_SECONDS, quoted
from support.jvm import QUICK_START, TOOLS
from support.servers import free_port, serving, write_properties

SERVER = TOOLS / "trino/opt/trino-server"


class Trino:
    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/v1/statement"
        self._http = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def rows(self, query, attempts=60):
        rows, url, body = [], self._url, query.encode()
        headers = {"X-Trino-User": "limno", "X-Trino-Time-Zone": "UTC"}
        while url:
            request = urllib.request.Request(url, body, headers)
            with self._http.open(request, timeout=TIMEOUT_SECONDS) as response:
                page = json.load(response)
            # For some seconds after its start, Trino has not yet found itself as a worker.
            if page.get("error", {}).get("errorName") == "NO_NODES_AVAILABLE" and attempts > 1:
                time.sleep(1)
                return self.rows(query, attempts - 1)
            assert "error" not in page, f"{page['error']['message']}\n{query[:2000]}"
            rows += map(tuple, page.get("data", []))
            url, body = page.get("nextUri"), None
        return rows

    sql = rows

    def register(self, name, location):
        """Adds the table at `location` to Trino's own metastore, and returns its name there."""
        self.sql("CREATE SCHEMA IF NOT EXISTS iceberg.db")
        self.sql(f"CALL iceberg.system.register_table('db', '{name}', {quoted(location)})")
        return f"iceberg.db.{name}"


def _configure(directory, port):
    (directory / "plugin").mkdir()
    (directory / "plugin/iceberg").symlink_to(SERVER / "plugin/iceberg")
    server = {
        "coordinator": "true",
        "node.environment": "test",
        "node.id": "test",
        "node.internal-address": "127.0.0.1",
        "node.bind-ip": "127.0.0.1",
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "discovery.uri": f"http://127.0.0.1:{port}",
        "plugin.dir": "plugin",
        "web-ui.enabled": "false",
        "query.max-stage-count": 500,
    }
    iceberg = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "TESTING_FILE_METASTORE",
        "iceberg.register-table-procedure.enabled": "true",
        "hive.metastore.catalog.dir": (directory / "metastore").as_uri(),
    }
    write_properties(directory / "etc/config.properties", server)
    write_properties(directory / "etc/catalog/iceberg.properties", iceberg)


@contextmanager
def start_trino(directory):
    port = free_port()
    _configure(directory, port)
    command = [
        TOOLS / "trino/bin/java",
        *QUICK_START,
        "-Xmx3G",
        "-Djdk.attach.allowAttachSelf=true",
        "-Dconfig=etc/config.properties",
        f"--class-path={SERVER}/lib/*",
        "io.trino.server.TrinoServer",
    ]
    with serving(command, directory, "SERVER STARTED"):
        yield Trino(port)
