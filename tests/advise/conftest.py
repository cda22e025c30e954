import json

import pytest


@pytest.fixture
def limno(limno):
    """With a temporary directory of its own, which must be left empty."""
    temporary = limno.directory / "tmp"
    temporary.mkdir()
    limno.variables["TMPDIR"] = str(temporary)
    yield limno
    assert list(temporary.iterdir()) == []


@pytest.fixture
def advise(limno):
    """Runs `limno advise --json`, which must leave the warehouse as it was."""

    def stored():
        return {path: path.is_file() and path.read_bytes() for path in limno.warehouse.rglob("*")}

    def run(*arguments):
        before = stored()
        advice = json.loads(limno.run("advise", *arguments, "--json").stdout)
        assert stored() == before
        return advice

    return run
