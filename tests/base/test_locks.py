"""Locks on a file system that refuses `flock`, with owners in processes of their own."""

import errno
import subprocess
from contextlib import contextmanager

import pytest
from support import start

from jetsurf import JetsurfError
from jetsurf.base import files

fcntl = pytest.importorskip("fcntl")

LEASE_SECONDS = 1.5
OWNER = f"""
import errno, fcntl, pathlib, socket, sys, warnings
folder, node, fault = sys.argv[1:]
def refuse(*_):
    raise OSError(errno.ENOSYS, "no flock")
if fault == "no fcntl":
    sys.modules["fcntl"] = None
    warnings.simplefilter("ignore")
else:
    fcntl.flock = refuse
if node == "another":
    socket.gethostname = lambda: "another-node"
from jetsurf.base import files
files._LEASE_SECONDS = {LEASE_SECONDS}
with files.owning(pathlib.Path(folder)):
    print("owning", flush=True)
    sys.stdin.read()
"""


def refuse_flock(monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no flock")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(files, "_LEASE_SECONDS", LEASE_SECONDS)


@contextmanager
def owner(*arguments):
    with start("-c", OWNER, *arguments, stdin=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == "owning\n"
            yield
        finally:
            process.kill()


@pytest.mark.parametrize(("node", "fault"), [("the same", "no fcntl"), ("another", "refused")])
def test_a_live_owner_refuses_a_second_run_and_a_killed_one_does_not(tmp_path, monkeypatch, node, fault):
    refuse_flock(monkeypatch, errno.ENOSYS)
    with owner(tmp_path, node, fault), pytest.raises(JetsurfError, match="another run"), files.owning(tmp_path):
        pass
    assert (tmp_path / ".lock.lease").exists()
    with files.owning(tmp_path):
        pass
    assert not (tmp_path / ".lock.lease").exists()


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_every_refusal_of_flock_gives_a_lease(tmp_path, monkeypatch, code):
    refuse_flock(monkeypatch, code)
    with files.locked(tmp_path / "lock"):
        assert (tmp_path / "lock.lease").exists()
