"""Child processes: parsers that hang or crash, and the second wall around them."""

import os
import shutil
import socket
import subprocess

import pytest

from dagrep.tools.call.call import Call, Limits
from dagrep.tools.fs.sandbox import Sandbox
from dagrep.tools.process import isolation, landlock
from dagrep.tools.process.isolation import ParserError, isolated
from dagrep.tools.tables import child
from support.parsers import parse

needs_landlock = pytest.mark.skipif(not landlock.version(), reason="this system has no Landlock")


@pytest.fixture
def call(project):
    return Call(Sandbox(project), Limits())


def test_a_child_is_reused(call):
    first, second = (list(isolated(call, parse, b"text")) for _ in range(2))
    assert first == second
    assert first[0] == b"TEXT"
    assert int(first[1]) != os.getpid()


@pytest.mark.parametrize("prepare", [child.load, parse], ids=["loads", "fails"])
def test_a_child_that_started_early_serves_the_next_call(call, prepare):
    isolation._end_idle()
    for _ in range(2):
        isolation.start_early(prepare)
    [early] = isolation._idle[()]
    assert list(isolated(call, parse, b"text")) == [b"TEXT", str(early.pid).encode()]


@pytest.mark.parametrize(("then", "reason"), [("crash", "crashed"), ("raise", "damaged table")])
def test_a_failure_has_a_reason_and_spoils_nothing(call, then, reason):
    with pytest.raises(ParserError, match=reason):
        list(isolated(call, parse, b"", then=then))
    assert next(isolated(call, parse, b"a")) == b"A"


def test_a_stop_ends_a_parser_that_hangs(call):
    pieces = isolated(call, parse, b"", then="hang")
    _, pid = next(pieces), int(next(pieces))
    call.stop()
    with pytest.raises(ParserError, match="time ran out"):
        next(pieces)
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@needs_landlock
@pytest.mark.parametrize("mode", ["r", "a"])
def test_a_parser_can_open_no_file_of_the_users(call, project, mode):
    with pytest.raises(ParserError, match="Permission denied"):
        list(isolated(call, parse, b"", then=mode, target=str(project / "app.ini")))


@pytest.mark.skipif(landlock.version() < 4, reason="this system's Landlock does not cover TCP")
def test_a_parser_cannot_connect(call):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        pytest.raises(ParserError, match="denied"),
    ):
        list(isolated(call, parse, b"", then="connect", target=server.getsockname()[1]))


@needs_landlock
def test_a_child_reads_only_what_it_is_given_and_writes_nothing(project, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("canary")

    def works(program, path):
        command = [shutil.which(program), path]
        with landlock.spawn(
            command, [project], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as child:
            child.communicate()
        return child.returncode == 0

    assert works("cat", project / "app.ini")
    assert not works("cat", outside)
    assert not works("touch", project / "new.txt")
    assert not works("rm", project / "app.ini")
    outside.write_text("this process is still free")
