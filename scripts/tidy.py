"""Runs clang-tidy on the C++ of the build, but not again on what it has already passed.

A pass is remembered under a digest of everything that decides it: the file, the project's headers
that it reaches, its flags, the checks and the installed libraries. The checkout's path is no part
of that, so a fresh clone starts with the passes of every other.

Most of the time would go into reading the libraries' headers, so those are precompiled, and files
are checked in the groups that the build compiles as one.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
TOOLS = Path(os.environ.get("LIMNO_TOOLS", Path.home() / ".cache/limno-dev"))
FORGET_AFTER_SECONDS = 30 * 24 * 3600
INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)

STANDARD_HEADERS = """algorithm array atomic chrono filesystem format functional map memory mutex
    optional ranges set span string thread unordered_map variant vector""".split()  # noqa: SIM905
# What to precompile for a file that reaches a header whose name starts so.
LIBRARY_HEADERS = {
    rb"arrow/(?!type_fwd)": "arrow/api.h",
    rb"duckdb": "duckdb.hpp",
    rb"nlohmann/json\.": "nlohmann/json.hpp",
    rb"gmock/|gtest/": "gmock/gmock.h",
    rb"CLI/": "CLI/CLI.hpp",
}
# Fewer files than this do not repay a precompiled header.
LEAST_USERS = 4


@dataclass(frozen=True)
class Unit:
    """A source file, or one that includes a group of them, and how it is compiled."""

    source: Path
    command: tuple[str, ...]


def command_for_clang(command: str) -> Iterator[str]:
    """`command` without its input and output, and without what only GCC knows."""
    words = iter(shlex.split(command))
    for word in words:
        if word in ("-c", "-o", "-include"):
            next(words)
        elif word not in ("-Winvalid-pch", "-Wno-subobject-linkage"):
            yield word


def units_of(build: Path) -> list[Unit]:
    entries = json.loads((build / "compile_commands.json").read_text())
    units = [
        Unit(Path(e["file"]).resolve(), tuple(command_for_clang(e["command"]))) for e in entries
    ]
    return [unit for unit in units if not unit.source.name.startswith("cmake_pch")]


@functools.cache
def content_of(file: Path) -> bytes:
    return file.read_bytes()


def files_reached(unit: Unit) -> set[Path]:
    """The source and the project's headers that it may include, whatever any #if says."""
    folders = [Path(word[2:]) for word in unit.command if word.startswith("-I")]
    reached = {unit.source}
    pending = [unit.source]
    while pending:
        file = pending.pop()
        for name in INCLUDE.findall(content_of(file)):
            candidates = (folder / name.decode() for folder in [file.parent, *folders])
            found = {header.resolve() for header in candidates if header.is_file()} - reached
            reached |= found
            pending += found
    return reached


def digest_of(unit: Unit, checkout: Path, tools: Path) -> str:
    packages = sorted(package.name for package in (tools / "env/conda-meta").glob("*.json"))
    files = sorted({*files_reached(unit), checkout / ".clang-tidy"})
    contents = [(str(file), hashlib.sha256(content_of(file)).hexdigest()) for file in files]
    description = json.dumps([packages, unit.command, contents], ensure_ascii=False)
    return hashlib.sha256(description.replace(f"{checkout}/", "").encode()).hexdigest()


def clang_flags(command: tuple[str, ...]) -> list[str]:
    compiler, *flags = command
    # GCC's name tells clang whose standard library to read.
    target = Path(compiler).name.removesuffix("-g++")
    # clang's configuration would put the environment's Thrift headers before DuckDB's.
    own = ["--no-default-config", f"--sysroot={TOOLS}/env/{target}/sysroot"]
    return [f"--target={target}", *own, *flags]


@dataclass(frozen=True)
class Prelude:
    """Headers of libraries, and the flags that they are read with."""

    headers: tuple[str, ...]
    command: tuple[str, ...]

    @staticmethod
    def of(unit: Unit) -> "Prelude":
        names = {name for file in files_reached(unit) for name in INCLUDE.findall(content_of(file))}
        libraries = (
            header
            for start, header in LIBRARY_HEADERS.items()
            if any(re.match(start, name) for name in names)
        )
        flags = (word for word in unit.command if not word.startswith("-I"))
        return Prelude((*STANDARD_HEADERS, *libraries), tuple(flags))

    def precompile(self, header: Path) -> list[str]:
        """Returns the flags that use it."""
        header.write_text("".join(f"#include <{name}>\n" for name in self.headers))
        output = f"{header}.pch"
        flags = [*clang_flags(self.command), "-fpch-instantiate-templates", "-xc++-header"]
        subprocess.run([TOOLS / "env/bin/clang", *flags, header, "-o", output], check=True)
        return ["-include-pch", output]


def passes(unit: Unit, more_flags: list[str]) -> bool:
    flags = [*clang_flags(unit.command), *more_flags]
    options = ["--quiet", f"--config-file={CHECKOUT}/.clang-tidy"]
    done = subprocess.run(
        [TOOLS / "env/bin/clang-tidy", *options, unit.source, "--", *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    return done.returncode == 0


def forget_unused(cache: Path) -> None:
    for entry in cache.iterdir():
        if entry.stat().st_mtime < time.time() - FORGET_AFTER_SECONDS:
            entry.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="check only these files or folders")
    parser.add_argument("--build", type=Path, default=CHECKOUT / "build")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    paths = [path.resolve() for path in options.paths] or [CHECKOUT]
    units = [
        unit
        for unit in units_of(options.build.resolve())
        if any(
            file.suffix == ".cc" and file.is_relative_to(path)
            for file in files_reached(unit)
            for path in paths
        )
    ]
    if not units:
        parser.error("the build compiles no such file")

    cache = TOOLS / "lint"
    cache.mkdir(exist_ok=True)
    entries = {unit: cache / digest_of(unit, CHECKOUT, TOOLS) for unit in units}
    unknown = {unit for unit, entry in entries.items() if not entry.exists()}
    print(f"clang-tidy: checking {len(unknown)} of {len(units)} groups of files", flush=True)

    preludes = {unit: Prelude.of(unit) for unit in unknown}
    shared = [each for each, users in Counter(preludes.values()).items() if users >= LEAST_USERS]
    precompiled: dict[Prelude, list[str]] = {}

    def check(unit: Unit) -> bool:
        if unit in unknown and not passes(unit, precompiled.get(preludes[unit], [])):
            return False
        entries[unit].touch()
        return True

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        headers = (Path(scratch, f"{number}.h") for number in range(len(shared)))
        precompiled |= zip(shared, pool.map(Prelude.precompile, shared, headers), strict=True)
        failures = list(pool.map(check, units)).count(False)
    forget_unused(cache)
    if failures:
        print(f"clang-tidy: findings in {failures} groups of files", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
