"""Runs the command as forks of one loaded process, through tests/faults/warm_start.cc."""

import os
import socket
import struct
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from support.command import BINARY, TIMEOUT_SECONDS, Limno


@dataclass(frozen=True, kw_only=True)
class WarmLimno(Limno):
    server: socket.socket

    def execute(self, arguments, stdin, disk=None, meanwhile=lambda: None):
        """`disk` is the socket on which it asks about each system call. It is closed here."""
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
            files[0].write(stdin)
            files[0].seek(0)
            request = "".join(f"{word}\0" for word in [BINARY, *arguments]).encode()
            descriptors = [each.fileno() for each in [*files, disk] if each]
            socket.send_fds(self.server, [request], descriptors)
            if disk:
                disk.close()
            meanwhile()
            [status] = struct.unpack("i", self.server.recv(4))
            for file in files:
                file.seek(0)
            output = [file.read() for file in files[1:]]
        return subprocess.CompletedProcess(arguments, os.waitstatus_to_exitcode(status), *output)


@contextmanager
def warmed_up(limno):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.settimeout(TIMEOUT_SECONDS)
    variables = {
        "LD_PRELOAD": str(BINARY.with_name("faulty_disk.so")),
        "LIMNO_WARM_SOCKET": str(theirs.fileno()),
        "LIMNO_FAULT_ROOT": str(limno.warehouse),
    }
    with (
        ours,
        subprocess.Popen(
            [BINARY],
            cwd=limno.directory,
            env=limno.environment | variables,
            pass_fds=[theirs.fileno()],
        ) as process,
    ):
        theirs.close()
        try:
            yield WarmLimno(limno.directory, limno.variables, server=ours)
        finally:
            process.kill()
