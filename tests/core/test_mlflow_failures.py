"""MLflow's real client against a loopback server that answers as misconfigured servers do."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from botocore.exceptions import NoCredentialsError
from mlflow.exceptions import MlflowException
from mlflow.server.security_utils import INVALID_HOST_MSG
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from timbrel.project.layout import Project
from timbrel.support.errors import ServiceError
from timbrel.tracking.connection import connect, explained

NOT_FOUND = 404, "<!doctype html><title>404 Not Found</title>"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, text = next(
            (each for part, each in self.server.answers.items() if part in self.path), NOT_FOUND
        )
        if status is None:  # it hangs up
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """`answers` is by a part of the path. Its one run keeps its artifacts at `holds(address)`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        address, run_id = f"http://ada:hunter2@127.0.0.1:{listener.server_port}", tmp_path.name
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", address)
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        listener.answers, client = {}, connect(Project(tmp_path))

        def upload(artifacts="mlflow-artifacts:/1/run/artifacts"):
            info = {
                "run_id": run_id,
                "artifact_uri": artifacts,
                "status": "RUNNING",
                "lifecycle_stage": "active",
            }
            info |= {"experiment_id": "1", "user_id": "ada", "start_time": 1}
            listener.answers["runs/get"] = 200, json.dumps({"run": {"info": info}})
            client.log_artifact(run_id, __file__)

        yield SimpleNamespace(answers=listener.answers, client=client, upload=upload, address=address)
        listener.shutdown()


def message_of(call, *arguments):
    with pytest.raises(ServiceError, match=r"The MLflow server at 127\.0\.0\.1") as raised:
        call(*arguments)
    assert "hunter2" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        ((403, INVALID_HOST_MSG), "--allowed-hosts"),
        ((403, "Permission denied"), "EDIT rights"),
        ((403, '{"error_code": "PERMISSION_DENIED", "message": "No"}'), "EDIT rights"),
        ((401, "You are not authenticated."), "MLFLOW_TRACKING_PASSWORD"),
        (NOT_FOUND, "is not an MLflow server"),
    ],
)
def test_a_refused_request_names_its_remedy(server, answer, remedy):
    server.answers["experiments"] = answer
    assert remedy in message_of(server.client.create_experiment, "name")


def test_a_server_of_version_2_is_named(server):
    assert "older than MLflow 3" in message_of(server.client.create_logged_model, "1", "arousal")


@pytest.mark.parametrize(
    ("status", "remedy"),
    [(403, "EDIT rights"), (413, "client_max_body_size"), (500, "is writable"), (None, "is writable")],
)
def test_a_refused_upload_names_its_remedy(server, status, remedy):
    server.answers["mlflow-artifacts/artifacts"] = status, "No"
    assert remedy in message_of(server.upload)


def test_a_refused_download_names_its_remedy(server, tmp_path):
    server.answers["artifacts?path=1%2Fmodel%2FMLmodel"] = 200, "{}"
    server.answers["artifacts?"] = 200, json.dumps({"files": [{"path": "MLmodel", "is_dir": False}]})
    server.answers["artifacts/1/model"] = 403, "Permission denied"
    download = get_artifact_repository("mlflow-artifacts:/1/model", server.address).download_artifacts
    assert "EDIT rights" in message_of(explained()(download), "", str(tmp_path))


def test_artifacts_on_s3_name_what_this_machine_lacks(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "pip install boto3" in message_of(server.upload, "s3://bucket/run")

    def without_keys(*_, **__):
        raise NoCredentialsError

    monkeypatch.setitem(sys.modules, "boto3", SimpleNamespace(client=without_keys))
    assert "AWS_ACCESS_KEY_ID" in message_of(server.upload, "s3://bucket/run")


def test_an_answer_that_is_no_failure_of_the_server_passes(server):
    server.answers["registered-models"] = 404, '{"error_code": "RESOURCE_DOES_NOT_EXIST", "message": "No"}'
    with pytest.raises(MlflowException, match="RESOURCE_DOES_NOT_EXIST"):
        server.client.get_registered_model("absent")
