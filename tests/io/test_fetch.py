"""Against a server on loopback, with a catalogue of its files."""

import hashlib
import http.server
import io
import tarfile
import threading
from types import SimpleNamespace

import pooch
import pytest

import jetsurf
from jetsurf import JetsurfError
from jetsurf.io import fetch as fetching


def archive(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in entries:
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname = tarfile.SYMTYPE, content
                tar.addfile(entry)
            else:
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture
def host(monkeypatch, tmp_path):
    state = SimpleNamespace(files={}, parts={}, requests=[], agents=[], missing_bytes=0, cache=tmp_path / "cache")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            state.agents.append(self.headers["User-Agent"])
            if (content := state.files.get(self.path[1:])) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content) + state.missing_bytes))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    def offer(part, file, content):
        state.files[file], state.parts[part] = (content, {"file": file, "md5": hashlib.md5(content).hexdigest()})

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(fetching, "catalogue", lambda: {"toy": {"record": 1, "parts": state.parts}})
        state.url, state.offer = f"http://127.0.0.1:{server.server_port}", offer
        state.fetch = lambda *parts: jetsurf.fetch("toy", *parts, cache=state.cache, mirror=state.url)
        state.kept = lambda: [p for p in tmp_path.rglob("*") if p.is_file() and p.suffix != ".lock"]
        yield state
        server.shutdown()


def test_parts_are_fetched_once_and_then_need_no_network(host, jet_file, command):
    host.offer("val", "val.tar", archive(("val_5M/a.parquet", jet_file.read_bytes())))
    host.offer("test", "test.parquet", jet_file.read_bytes())
    (folder,) = host.fetch("val")
    assert (len(jetsurf.read(folder)), host.requests) == (2000, ["/val.tar"])
    assert len(jetsurf.read(host.fetch())) == 4000
    host.files.clear()
    printed = command("fetch", "toy", "--cache", host.cache, "--mirror", host.url)
    assert printed.splitlines() == [str(folder), str(host.cache / "toy" / "test.parquet")]
    assert (len(host.requests), len(host.kept())) == (2, 2)


def test_a_download_names_jetsurf_and_leaves_poochs_logger_alone(host, monkeypatch):
    logger, records = pooch.get_logger(), []
    monkeypatch.setattr(logger, "level", 5)
    monkeypatch.setattr(logger, "handle", records.append)
    host.offer("a", "a.npz", b"content")
    host.fetch()
    assert host.agents == [f"jetsurf/{jetsurf.__version__}"]
    assert (logger.level, records) == (5, [])


@pytest.mark.parametrize(("fault", "message"), [("changed", "checksum"), ("cut", "cannot download"), ("gone", "404")])
def test_a_failed_download_leaves_nothing(host, fault, message):
    host.offer("a", "a.npz", b"content")
    host.files = {"changed": {"a.npz": b"CONTENT"}, "cut": host.files, "gone": {}}[fault]
    host.missing_bytes = 100 * (fault == "cut")
    with pytest.raises(JetsurfError, match=message):
        host.fetch()
    assert not host.kept()


@pytest.mark.parametrize(
    "entry",
    [(name, b"y") for name in ("../outside", "a\\..\\..\\outside", "C:outside", "again/fine.root")]
    + [("link", "../outside"), ("link", "fine.root")],
)
def test_an_unsafe_archive_leaves_nothing(host, entry):
    host.offer("a", "a.tar", archive(("fine.root", b"x"), entry))
    with pytest.raises(JetsurfError, match="unsafe entry"):
        host.fetch()
    assert not host.kept()


def test_a_cut_archive_leaves_nothing(host):
    host.offer("a", "a.tar", archive(("fine.root", b"x" * 5000))[:2000])
    with pytest.raises(JetsurfError, match="is damaged"):
        host.fetch()
    assert not host.kept()


def test_the_catalogue_and_its_names():
    assert {name: len(entry["parts"]) for name, entry in fetching.catalogue().items()} == {
        "jetclass": 12,
        "top": 3,
        "quark-gluon": 20,
    }
    with pytest.raises(JetsurfError, match="unknown part of top 'vall'; did you mean 'val'"):
        jetsurf.fetch("top", "vall")
