"""moto's imitation of AWS on 127.0.0.1, behind a proxy."""

from contextlib import contextmanager

from support.proxy import start_proxy
from support.servers import free_port, serving
from support.tools import tool


@contextmanager
def start_moto(directory):
    port = free_port()
    command = [tool("moto") / "bin/moto_server", "--host", "127.0.0.1", "--port", str(port)]
    with serving(command, directory, "Running on"), start_proxy(port) as proxy:
        yield proxy
