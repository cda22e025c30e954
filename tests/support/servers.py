"""Starts a server as a child process, and stops it by its id."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager

from support.command import TIMEOUT_SECONDS, without_cloud_settings

_given_ports = set()


def free_port():
    """Never the same one twice, since its server may not have bound it yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def write_properties(path, properties):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    return path


def wait_for_text(process, path, text):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not path.exists() or text not in path.read_text():
        assert process.poll() is None, f"{process.args} has stopped: see {path.parent}"
        assert time.monotonic() < deadline, f"{path} never said {text}"
        time.sleep(0.1)


@contextmanager
def serving(command, directory, ready, stop=subprocess.Popen.kill, variables=None):
    """Runs `command` in `directory`, from when its output has said `ready`."""
    log = directory / "server.log"
    environment = without_cloud_settings(os.environ) | (variables or {})
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=output, stderr=output
        )
    try:
        wait_for_text(process, log, ready)
        yield process
    finally:
        stop(process)
        process.wait()
