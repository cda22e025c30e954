"""Runs a program as forks of one loaded process, through warm_start.cc."""

import atexit
import os
import queue
import socket
import struct
import subprocess
import tempfile
from contextlib import ExitStack


class WarmStart:
    """Each process that it forks from serves one run at a time. Thread-safe."""

    def __init__(self, program, library, timeout):
        self._program, self._library, self._timeout = program, library, timeout
        self._forget_servers()
        os.register_at_fork(after_in_child=self._forget_servers)

    def _forget_servers(self):
        self._idle = queue.SimpleQueue()

    @property
    def is_built(self):
        return self._library.is_file()

    def _take_server(self):
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            pass
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        ours.settimeout(self._timeout)
        variables = {"LD_PRELOAD": str(self._library), "LIMNO_WARM_SOCKET": str(theirs.fileno())}
        with theirs:
            process = subprocess.Popen(
                [self._program],
                stdin=subprocess.DEVNULL,
                cwd="/",
                env=variables,
                pass_fds=[theirs.fileno()],
            )
        atexit.register(_stop, process, ours)
        return process, ours

    def run(self, arguments, stdin, directory, environment, disk=None, meanwhile=lambda: None):
        """`disk` is the socket on which it asks about each system call. It is closed here."""
        words = [
            directory,
            *(f"{name}={value}" for name, value in environment.items()),
            "",
            self._program,
            *arguments,
        ]
        request = b"".join(os.fsencode(str(word)) + b"\0" for word in words)
        process, server = self._take_server()
        with ExitStack() as stack:
            files = [
                stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))
                for _ in range(3)
            ]
            files[0].write(stdin)
            files[0].seek(0)
            try:
                socket.send_fds(server, [request], [f.fileno() for f in [*files, disk] if f])
                if disk:
                    disk.close()
                meanwhile()
                [status] = struct.unpack("i", server.recv(4))
            except BaseException:
                _stop(process, server)
                raise
            self._idle.put((process, server))
            for file in files:
                file.seek(0)
            output = [file.read() for file in files[1:]]
        return subprocess.CompletedProcess(arguments, os.waitstatus_to_exitcode(status), *output)


def _stop(process, server):
    """Its child dies with it."""
    process.kill()
    process.wait()
    server.close()
