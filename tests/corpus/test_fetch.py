"""`timbrel fetch` against a loopback server. No test reaches a publisher."""

import hashlib
import importlib.metadata
import io
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from timbrel.corpus import download
from timbrel.corpus import fetch as fetching
from timbrel.corpus.sources import SOURCES
from timbrel.support.errors import CorpusError, SettingsError
from timbrel.support.files import hash_bytes, hash_json

CLIPS = {"emodb/wav/03a01Fa.wav": b"one", "emodb/wav/08b02Wc.wav": b"two"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, server = self.path[1:], self.server
        server.asked.append(name)
        server.agents.add(self.headers["User-Agent"])
        if server.limits:
            status, headers = server.limits.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            return self.end_headers()
        body = server.files.get(name, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1] if name in server.cut_off else body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Serves `.files`. Every source points here, whatever a test does."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRIES", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.cut_off = {}, [], set()
        server.agents, server.limits = set(), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name, source in SOURCES.items():
            monkeypatch.setitem(SOURCES, name, fetching.mirrored(source, server.url))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def empty_project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    subprocess.run([sys.executable, "-m", "dvc", "init", "-q"], cwd=root, check=True)
    (root / "params.yaml").write_text("tasks: {}")
    return root


@pytest.fixture(autouse=True)
def project(empty_project, tmp_path, monkeypatch):
    monkeypatch.chdir(root := shutil.copytree(empty_project, tmp_path / "project"))
    return root


def publish(server, name, members):
    """Serve `members` as the archive of a corpus, and expect it."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    source = SOURCES[name]
    server.files[source.url.rpartition("/")[2]] = data.getvalue()
    md5 = source.md5 and hashlib.md5(data.getvalue()).hexdigest()
    SOURCES[name] = replace(source, md5=md5, digest=source.digest and digest(members.values()))


def digest(contents):
    return hash_json(sorted(map(hash_bytes, contents)))


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*.*")}


def test_emodb_arrives_as_the_committed_pin_says(corpora, server, run, request):
    clips = tree(corpora / "emodb")
    publish(
        server, "emodb", {f"emodb/{name}": data for name, data in clips.items()} | {"emodb/db.yaml": b"x"}
    )
    output = run("fetch", "emodb").output
    assert "Terms: CC BY 4.0" in output
    assert "Cite: Burkhardt" in output
    assert Path("data.dvc").read_text() == (request.config.rootpath / "data.dvc").read_text()
    run("fetch", "emodb")
    assert server.asked == ["emodb.zip"]


@pytest.mark.parametrize(
    ("name", "prefix", "files"),
    [
        ("emotale", "EmoTale-41e7/", {"wav/DK_001_A_1.wav": b"one", "annotations.csv": b"file"}),
        ("ravdess", "", {"Actor_01/03-01-01-01-01-01-01.wav": b"one"}),
    ],
)
def test_archives_unpack_to_their_layout(server, run, name, prefix, files):
    publish(server, name, {prefix + file: data for file, data in files.items()})
    run("fetch", name, "--mirror", server.url + "/")
    assert tree(f"corpora/{name}") == files
    assert f"nfiles: {len(files)}" in Path(f"corpora/{name}.dvc").read_text()


def test_an_interrupted_download_keeps_finished_files(server, run):
    clips = {f"AudioWAV/{name}.wav": name.encode() for name in ("1001_DFA_ANG_XX", "1040_ITH_SAD_X")}
    index = b'"Stimulus_Number","Filename"\n1,"1001_DFA_ANG_XX"\n2,"1040_ITH_SAD_XX"\n'
    server.files, server.cut_off = clips | {"SentenceFilenames.csv": index}, {"AudioWAV/1040_ITH_SAD_X.wav"}
    SOURCES["cremad"] = replace(SOURCES["cremad"], digest=digest(clips.values()))
    with pytest.raises(CorpusError, match=r"1040_ITH_SAD_X.wav could not be downloaded"):
        run("fetch", "CREMA-D")
    assert not Path("corpora").exists()
    server.asked, server.cut_off = [], set()
    run("fetch", "cremad")
    assert server.asked == ["AudioWAV/1040_ITH_SAD_X.wav"]
    assert tree("corpora/cremad") == clips


@pytest.mark.parametrize(
    ("name", "members", "expected", "cause"),
    [
        ("emodb", CLIPS, {"md5": "0"}, "its MD5 is"),
        ("emodb", {"readme.txt": b"x"}, {}, "holds no clips"),
        ("emotale", {"wav/DK_001_A_1.wav": b"x"}, {"digest": "0"}, "not the published EmoTale"),
    ],
)
def test_a_wrong_download_installs_nothing(server, run, name, members, expected, cause):
    publish(server, name, members)
    SOURCES[name] = replace(SOURCES[name], **expected)
    with pytest.raises(CorpusError, match=cause):
        run("fetch", name)
    assert not Path(SOURCES[name].folder).exists()


def test_an_archive_can_neither_escape_nor_fill_the_disk(server, run, tmp_path, monkeypatch):
    publish(server, "emodb", {"03a01Fa.wav": bytes(10_000)})
    monkeypatch.setattr(fetching, "MAX_BYTES", 5000)
    with pytest.raises(CorpusError, match="over"):
        run("fetch", "emodb")
    publish(server, "emodb", {"../../03a01Fa.wav": b"a", f"{tmp_path}/03a01Wa.wav": b"b", "../run.sh": b"c"})
    run("fetch", "emodb")
    written = {
        path.relative_to(tmp_path).as_posix()
        for path in tmp_path.rglob("*")
        if path.suffix in (".wav", ".sh")
    }
    assert written == {"project/data/wav/03a01Fa.wav", "project/data/wav/03a01Wa.wav"}


def test_a_users_files_are_never_overwritten(server, run):
    publish(server, "emodb", CLIPS)
    Path("data/wav").mkdir(parents=True)
    Path("data/wav/03a01Fa.wav").write_bytes(b"own")
    with pytest.raises(CorpusError, match=r"nothing was written: .*03a01Fa.wav"):
        run("fetch", "emodb")
    assert tree("data") == {"wav/03a01Fa.wav": b"own"}
    Path("data/wav/03a01Fa.wav").rename("data/mine.wav")
    run("fetch", "emodb")
    assert tree("data") == {"mine.wav": b"own", "wav/03a01Fa.wav": b"one", "wav/08b02Wc.wav": b"two"}
    assert server.asked == ["emodb.zip"]

    pin = Path("data.dvc").read_text()
    Path("data/mine.wav").unlink()  # as on a clone that has not pulled
    with pytest.raises(CorpusError, match="pins 3 files, and 2 are here"):
        run("fetch", "emodb")
    assert Path("data.dvc").read_text() == pin


def test_a_transfer_that_breaks_off_is_tried_again(server, run, monkeypatch):
    monkeypatch.setattr(download, "RETRIES", 1)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: server.cut_off.clear()))
    publish(server, "emodb", CLIPS)
    server.cut_off = {"emodb.zip"}
    run("fetch", "emodb")
    assert server.asked == ["emodb.zip"] * 2
    assert len(tree("data")) == 2


def test_an_endless_download_is_stopped(server, run, monkeypatch):
    server.files["emodb.zip"] = bytes(2**20)
    monkeypatch.setattr(download, "MAX_BYTES", 2**17)
    with pytest.raises(CorpusError, match="is over"):
        run("fetch", "emodb")


def test_an_unknown_name_or_a_dead_address(run):
    with pytest.raises(SettingsError, match="emodb, emotale, cremad, ravdess"):
        run("fetch", "iemocap")
    with pytest.raises(CorpusError, match="404"):
        run("fetch", "ravdess")


def test_it_names_itself_and_waits_out_a_rate_limit(server, run, monkeypatch):
    waits = []
    monkeypatch.setattr(download, "Event", lambda: SimpleNamespace(wait=waits.append))
    publish(server, "emodb", CLIPS)
    server.limits = [(429, {"Retry-After": "3600"})]
    with pytest.raises(CorpusError, match="limits the rate of downloads for over 15 minutes"):
        run("fetch", "emodb")
    soon = formatdate(time.time() + 100, usegmt=True)
    server.limits = [(429, {}), (429, {"Retry-After": "7"}), (503, {"Retry-After": soon})]
    assert "Waiting 60 s" in run("fetch", "emodb").output
    assert waits == [60, 7, pytest.approx(90, abs=10)]
    assert len(tree("data")) == 2
    assert server.agents == {f"timbrel/{importlib.metadata.version('timbrel')}"}


def test_an_interruption_does_not_sit_out_a_rate_limit(server, monkeypatch):
    def track(results, *_):
        while len(server.asked) < 2:
            time.sleep(0.01)
        raise CorpusError("stopped")

    monkeypatch.setattr(fetching, "track", track)
    (work := Path("work")).mkdir()
    (work / "SentenceFilenames.csv").write_text("1001_DFA_ANG_XX 1040_ITH_SAD_XX")
    server.limits, started = [(429, {"Retry-After": "100"})] * 2, time.monotonic()
    with pytest.raises(CorpusError, match="stopped"):
        fetching._download_clips(SOURCES["cremad"], work, work / "files")
    assert time.monotonic() - started < 50
