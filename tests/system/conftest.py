"""Real services on loopback. `.ci/run` installs the programs."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from workspace import Workspace, free_port, kill_tree, wait_until

SECRET = "correct-horse-battery"


def program(*names, path=None):
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed; see .ci/run")
    return found


def listening(port):
    socket.create_connection(("127.0.0.1", port)).close()
    return True


@contextmanager
def running(command, log, **options):
    with log.open("a") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        kill_tree(process.pid)
        process.wait()


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    """Gives a function from a new database's name to its address."""
    import psycopg

    folders = [*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]]
    binaries, port = Path(program("initdb", path=os.pathsep.join(folders))).parent, free_port()
    with tempfile.TemporaryDirectory() as scratch:
        options = {"cwd": scratch} | ({"user": "nobody"} if os.geteuid() == 0 else {})  # it refuses root
        Path(scratch, "password").write_text(SECRET)
        if "user" in options:
            shutil.chown(scratch, "nobody")
        initdb = [
            binaries / "initdb",
            "-U",
            "timbrel",
            "--pwfile",
            "password",
            "-A",
            "md5",
            "-E",
            "UTF8",
            "data",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        server = [binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", scratch, "-F"]
        base = f"postgresql://timbrel:{SECRET}@127.0.0.1:{port}"

        def database(name):
            with psycopg.connect(f"{base}/postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            return f"{base}/{name}"

        with running(server, tmp_path_factory.mktemp("postgres") / "log", **options):
            ready = [binaries / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_until(lambda: subprocess.run(ready).returncode == 0)
            yield database


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The address of a server with the bucket `timbrel`."""
    import s3fs

    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    credentials = [{"accessKey": "timbrel", "secretKey": SECRET}]
    identity = {"name": "timbrel", "credentials": credentials, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = (
        "master.port",
        "master.port.grpc",
        "volume.port",
        "volume.port.grpc",
        "filer.port",
        "filer.port.grpc",
    )
    command = [program("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=40", "-s3"]
    command += [f"-s3.config={folder}/s3.json", f"-s3.port={port}", "-s3.port.iceberg=0"]
    command += [f"-{name}={free_port()}" for name in (*parts, "s3.port.grpc")]
    with running(command, folder / "log", cwd=folder):
        wait_until(lambda: listening(port))
        url = f"http://127.0.0.1:{port}"
        s3fs.S3FileSystem(key="timbrel", secret=SECRET, endpoint_url=url).mkdir("timbrel")
        yield url


@pytest.fixture(scope="module")
def services(postgres, s3, tmp_path_factory):
    """An MLflow server on PostgreSQL with proxied artifacts, Optuna's database and an S3 remote."""
    folder, port = tmp_path_factory.mktemp("mlflow"), free_port()
    url = f"http://127.0.0.1:{port}"
    host = Workspace(
        folder,
        MLFLOW_BACKEND_STORE_URI=postgres("mlflow").replace("postgresql:", "postgresql+psycopg:"),
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    environment = {
        "MLFLOW_TRACKING_URI": url.replace("//", f"//timbrel:{SECRET}@"),
        "OPTUNA_STORAGE": postgres("optuna"),
        "AWS_ACCESS_KEY_ID": "timbrel",
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }

    def add_remote(workspace):
        workspace.run("dvc", "remote", "add", "--default", "store", "s3://timbrel/dvc")
        workspace.run("dvc", "remote", "modify", "store", "endpointurl", s3)

    command = ["mlflow", "server", "--artifacts-destination", folder / "artifacts", "--workers", 1]
    with host.serving(f"{url}/health", *command, "--port", port, "--uvicorn-opts", "--log-level warning"):
        assert httpx.get(f"{url}/health", trust_env=False).is_success
        yield SimpleNamespace(environment=environment, add_remote=add_remote, folder=folder, secret=SECRET)


@pytest.fixture
def shared(services, monkeypatch):
    """The services, named in this test's environment."""
    for name, value in services.environment.items():
        monkeypatch.setenv(name, value)
    return services


@pytest.fixture
def cluster(tmp_path):
    """Two Ray nodes of one core each. Ray would replace 127.0.0.1 by the machine's network address."""
    home, port = tmp_path / "ray-home", free_port()
    home.mkdir()
    # Without this file, Ray's head asks cloud metadata addresses where it is, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    start = [program("ray"), "start", "--block", "--num-cpus=1", "--object-store-memory=500000000"]
    start += ["--disable-usage-stats", "--dashboard-agent-listen-port=0"]
    environment = {"RAY_AUTH_MODE": "disabled", "RAY_ADDRESS": f"127.0.0.2:{port}"}

    @contextmanager
    def node(host, *options):
        log, own = home / f"{host}.log", {"HOME": str(home), "PYTHONUNBUFFERED": "1"}
        command = [*start, f"--node-ip-address={host}", *options]
        with running(command, log, env=os.environ | environment | own) as process:
            wait_until(lambda: process.poll() is not None or "Ray runtime started" in log.read_text())
            assert process.poll() is None, log.read_text()
            yield process

    with (
        tempfile.TemporaryDirectory() as scratch,
        node("127.0.0.2", "--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={scratch}"),
        node("127.0.0.3", f"--address={environment['RAY_ADDRESS']}") as worker,
    ):
        yield SimpleNamespace(environment=environment, worker=worker)


@pytest.fixture
def page():
    """A real browser's page. It reaches loopback and files only, and lists other requests in `blocked`.

    `reopened(*options)` gives a page of another browser, started with those options.
    """
    from playwright.sync_api import sync_playwright

    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright, ExitStack() as browsers:

        def opened(*options):
            path = program("chromium", "google-chrome")
            browser = browsers.enter_context(
                playwright.chromium.launch(executable_path=path, args=[*quiet, *options])
            )
            tab = browser.new_page(viewport={"width": 1400, "height": 900})
            tab.set_default_timeout(120_000)
            tab.blocked, tab.reopened = [], opened

            def route(request):
                if request.request.url.startswith(("http://127.0.0.1:", "file:")):
                    request.continue_()
                else:
                    tab.blocked.append(request.request.url)
                    request.abort()

            tab.route("**/*", route)
            return tab

        yield opened()
