"""The shell, through a pseudo-terminal."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import contextmanager

import pytest

from support.command import BINARY

PROMPT = "limno> "
CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
WIDTH = 100
PATIENCE_SECONDS = 120


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor = descriptor
        self.process = process
        self.unread = b""

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def expect(self, text):
        """Waits for `text` and returns what came before it."""
        while text.encode() not in self.unread:
            ready, _, _ = select.select([self.descriptor], [], [], PATIENCE_SECONDS)
            assert ready, f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.descriptor, 65536)
        before, _, self.unread = self.unread.partition(text.encode())
        return before.decode()

    def expect_prompt(self, prompt=PROMPT):
        """Waits until the shell takes keys one by one again, and returns what came before."""
        before = self.expect(prompt)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while termios.tcgetattr(self.descriptor)[3] & termios.ICANON:
            assert time.monotonic() < deadline
            time.sleep(0.005)
        return before

    def enter(self, keys):
        """Ends the line and returns what was printed after it."""
        self.type(keys + "\r")
        self.expect("\n")
        return self.expect_prompt().replace("\r\n", "\n")


def take_terminal():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


@contextmanager
def shell_of(limno, *flags):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 40, WIDTH, 0, 0))
    with subprocess.Popen(
        [BINARY, "sql", *flags],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=limno.directory,
        env={**limno.environment, "TERM": "xterm", "LC_ALL": "C"},
        start_new_session=True,
        preexec_fn=take_terminal,
    ) as process:
        os.close(theirs)
        try:
            terminal = Terminal(ours, process)
            terminal.expect_prompt()
            yield terminal
        finally:
            process.kill()
            os.close(ours)


@pytest.fixture
def shell(limno):
    with shell_of(limno, "--format", "csv") as terminal:
        yield terminal


@pytest.mark.parametrize("keys", [CTRL_D, ".quit\r"])
def test_leaving(shell, keys):
    shell.type(keys)
    assert shell.process.wait(PATIENCE_SECONDS) == 0


def test_a_statement_spans_lines_until_a_semicolon_outside_a_string(shell):
    shell.type("SELECT 'a;\r")
    shell.expect_prompt("...> ")
    assert shell.enter(".b' AS s;") == 's\n"a;\n.b"\n'


def test_an_error_does_not_end_the_shell(shell):
    assert "nope" in shell.enter("SELECT nope;")
    assert shell.enter("SELECT 1 AS n;") == "n\n1\n"


def test_editing_goes_by_characters_whatever_the_locale(shell):
    assert shell.enter("SELECT 'é日本\x7f' AS s;") == "s\né日\n"


def test_dot_commands(shell):
    assert ".format" in shell.enter(".help")
    assert "markdown" in shell.enter(".format xml")
    assert ".help" in shell.enter(".nope")
    shell.enter(".format json")
    shell.enter(".timer on")
    assert shell.enter("SELECT 1 AS n;").startswith('[{"n":1}]\ntime: ')


def test_a_table_fits_the_terminal_and_says_what_it_leaves_out(shell):
    shell.enter(".format table")
    text = shell.enter("SELECT i, repeat('x', 300) AS s FROM range(1000) t(i);")
    assert max(map(len, text.splitlines())) <= WIDTH
    assert "1000 rows" in text
    assert " 500 " not in text
    shell.enter(".rows all")
    assert " 500 " in shell.enter("FROM range(1000);")


def test_history_keeps_whole_statements_across_shells(limno):
    with shell_of(limno) as first, shell_of(limno) as second:
        first.type("SELECT 6 * 7 -- é\r")
        first.expect_prompt("...> ")
        first.enter("AS n;")
        second.enter("SELECT 1;")
    with shell_of(limno, "--format", "csv") as third:
        third.type(UP + UP + "\r")
        assert third.expect_prompt().endswith("\nn\r\n42\r\n")


def test_ctrl_c_clears_the_input(shell):
    shell.type("SELECT nope\r")
    shell.expect_prompt("...> ")
    shell.type("FROM")
    shell.expect("FROM")
    shell.type(CTRL_C)
    shell.expect_prompt()
    assert shell.enter("SELECT 1 AS n;") == "n\n1\n"


def test_ctrl_c_is_not_lost_while_a_key_is_being_handled(shell):
    for _ in range(30):
        shell.type("x" * 500)
        shell.expect("x")
        shell.process.send_signal(signal.SIGINT)
        shell.expect("^C")
        shell.expect_prompt()


def test_ctrl_c_cancels_a_statement_and_those_after_it(limno, shell):
    shell.enter("CREATE TABLE s.t (id BIGINT);")
    shell.type("INSERT INTO s.t FROM range(1000000000000); DROP TABLE s.t;\r")
    shell.expect("\n")
    shell.expect(" s")  # the progress line
    shell.type(CTRL_C)
    assert "cancelled" in shell.expect_prompt()
    assert not list(limno.warehouse.rglob("*.parquet"))
    shell.enter("INSERT INTO s.t VALUES (1);")
    assert shell.enter("FROM s.t;").endswith("id\n1\n")


def test_tab_completes_keywords_namespaces_tables_and_columns(limno, shell):
    limno.sql('CREATE TABLE warehouse7.invoices AS SELECT 5 AS quantity, 6 AS "unit price"')
    for keys, completed in [
        ("sele", "ct"),
        ("  FROM local.wareh", "ouse7."),
        ("inv", "oices"),
        (" i WHERE i.qua", "ntity"),
    ]:
        shell.type(keys + "\t")
        shell.expect(completed)
    shell.type(" = 5;\x01" + "\x06" * len("select ") + "unit\t")
    shell.expect('"')
    assert shell.enter("").endswith("unit price\n6\n")


def test_tab_lists_the_choices_when_there_are_several(limno, shell):
    limno.sql("CREATE TABLE s.apples (id INT); CREATE TABLE s.pears (id INT)")
    shell.type("FROM s.\t")
    assert shell.expect("pears").split()[-1] == "apples"


def test_a_pasted_tab_is_kept(shell):
    assert shell.enter("SELECT\t'sele\t' AS s;") == "s\nsele\t\n"
