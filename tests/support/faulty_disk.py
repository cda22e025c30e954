"""Runs the command on a disk that the test controls, through tests/faults/faulty_disk.cc."""

import os
import shutil
import socket
import stat
from dataclasses import dataclass, field

from support.command import TIMEOUT_SECONDS, WARM

PROCEED, FAIL_BEFORE, FAIL_AFTER, NO_SPACE, WRITE_HALF = (bytes([verdict]) for verdict in b"pbanh")


@dataclass(frozen=True)
class Call:
    name: str
    size: int
    path: str

    @property
    def needs_space(self):
        return self.name in ("create", "write", "link", "mkdir")

    @property
    def changes_files(self):
        return self.needs_space or self.name in ("rename", "unlink")


def run_on_faulty_disk(limno, arguments, decide):
    """`decide` gives the verdict on each Call in the warehouse. Returns the status and stderr."""
    ours, theirs = socket.socketpair()
    ours.settimeout(TIMEOUT_SECONDS)

    def answer():
        for question in questions:
            name, size, path = question.rstrip("\n").split(" ", 2)
            ours.sendall(decide(Call(name, int(size), path)))

    words = ["--threads", "1", "--no-cache", *arguments]
    environment = limno.environment | {"LIMNO_FAULT_ROOT": limno.warehouse}
    with ours, ours.makefile() as questions:
        done = WARM.run(words, "", limno.directory, environment, theirs, answer)
    return done.returncode, done.stderr


@dataclass(frozen=True)
class Entry:
    path: str
    content: bytes | None = None  # None for a directory
    modified_ns: int = field(default=0, compare=False)


def restore(root, image, older_by_seconds=0):
    """Makes `root` hold exactly the Entries of `image`."""
    shutil.rmtree(root)
    root.mkdir()
    for entry in image:
        path = root / entry.path
        if entry.content is None:
            path.mkdir()
        else:
            path.write_bytes(entry.content)
            os.utime(path, ns=(entry.modified_ns - older_by_seconds * 10**9,) * 2)


class Disk:
    """What POSIX promises of a directory tree: a file's bytes last once the file has been synced,
    and its name once its directory has. Whatever is there at first has been."""

    def __init__(self, root):
        self._open = {}  # by inode, which no other file can then take
        self._synced = {}  # by inode: a file's bytes, or a directory's names with their inodes
        self._root = self._hold(root)
        for path in [root, *root.rglob("*")]:
            self.sync(path)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for descriptor in self._open.values():
            os.close(descriptor)

    def sync(self, path):
        inode = self._hold(path)
        self._synced[inode] = self._read(inode)

    def image(self, is_kept=lambda: True):
        """The tree's Entries. `is_kept` says of each whether what has not been synced is there."""
        return tuple(self._entries(self._root, "", is_kept))[1:]

    def _hold(self, path, directory=None):
        inode = os.stat(path, dir_fd=directory).st_ino
        if inode not in self._open:
            self._open[inode] = os.open(path, os.O_RDONLY, dir_fd=directory)
        return inode

    def _read(self, inode):
        descriptor = self._open[inode]
        status = os.fstat(descriptor)
        if not stat.S_ISDIR(status.st_mode):
            return os.pread(descriptor, status.st_size, 0)
        names = [entry.name for entry in os.scandir(descriptor)] if status.st_nlink else []
        return {name: self._hold(name, descriptor) for name in sorted(names)}

    def _entries(self, inode, path, is_kept):
        now = self._read(inode)
        content = now if is_kept() else self._synced.get(inode, type(now)())
        if isinstance(content, bytes):
            yield Entry(path, content, os.fstat(self._open[inode]).st_mtime_ns)
            return
        yield Entry(path)
        for name, child in content.items():
            yield from self._entries(child, f"{path}/{name}".lstrip("/"), is_kept)


def image_of(root):
    with Disk(root) as disk:
        return disk.image()
