"""The ZooKeeper among PySpark's jars on 127.0.0.1, and a relay in front of it that spoils calls."""

import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

from support.jvm import JAVA_HOME, QUICK_START
from support.servers import free_port, serving, write_properties
from support.tools import tool

CREATE, GET_DATA, SET_DATA = 1, 4, 5


@contextmanager
def start_zookeeper(directory):
    """Gives its port."""
    port = free_port()
    settings = {
        "clientPortAddress": "127.0.0.1",
        "clientPort": port,
        "dataDir": directory / "data",
        "tickTime": 100,
        "maxSessionTimeout": 600_000,
        "admin.enableServer": "false",
        "preAllocSize": 1024,
    }
    command = [
        JAVA_HOME / "bin/java",
        *QUICK_START,
        "-Dlog4j2.level=INFO",
        "-Dzookeeper.jmx.log4j.disable=true",
        "-cp",
        tool("spark") / "python/pyspark/jars/*",
        "org.apache.zookeeper.server.ZooKeeperServerMain",
        write_properties(directory / "zoo.cfg", settings),
    ]
    with serving(command, directory, "Using checkIntervalMs"):
        yield port


def read_frame(file):
    if len(head := file.read(4)) < 4:
        raise EOFError
    return head + file.read(int.from_bytes(head))


class Relay(socketserver.ThreadingTCPServer):
    """`rule(operation, forward)` returns forward()'s reply, or None to close the connection.

    The operation of a connection's greeting is None.
    """

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.behind = port
        self.rule = lambda operation, forward: forward()
        self.url = f"127.0.0.1:{self.server_address[1]}"

    def finish_request(self, request, client_address):
        with (
            suppress(EOFError, OSError),
            socket.create_connection(("127.0.0.1", self.behind)) as far,
        ):
            calls, replies = request.makefile("rb"), far.makefile("rb")
            is_greeted = False
            while True:
                call = read_frame(calls)

                def forward(call=call):
                    far.sendall(call)
                    # Notifications are dropped, and the writer looks again by itself.
                    while (reply := read_frame(replies))[4:8] == b"\xff" * 4:
                        pass
                    return reply

                operation = struct.unpack_from(">i", call, 8)[0] if is_greeted else None
                is_greeted = True
                if (reply := self.rule(operation, forward)) is None:
                    return request.shutdown(socket.SHUT_RDWR)
                request.sendall(reply)
        return None


@contextmanager
def start_relay(port):
    with Relay(port) as relay:
        thread = threading.Thread(target=relay.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield relay
        finally:
            relay.shutdown()
            thread.join()
