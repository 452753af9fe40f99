"""What a shared MLflow server's failures mean, and how to fix them.

No diagnosis quotes the original error, whose text may hold an address with its password.
"""

import re
from http import HTTPStatus
from typing import NamedTuple


class Diagnosis(NamedTuple):
    problem: str
    remedy: str = ""


PROXY_ARTIFACTS = (
    "start the server with --artifacts-destination, so that it proxies the artifacts of new experiments"
)
LOGIN = Diagnosis(
    "refuses the login",
    "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN.",
)
RIGHTS = Diagnosis(
    "refuses this user", "Ask its administrator for EDIT rights on this project's experiments and models."
)
HOST = Diagnosis(
    "does not allow this host name", "Start the server with that name and port in --allowed-hosts."
)
VERSION_2 = Diagnosis(
    "is older than MLflow 3, so it cannot log models", "Upgrade the server and its database."
)
NO_BOTO = Diagnosis(
    "keeps artifacts on S3, which this machine cannot reach without boto3",
    f"Run `pip install boto3`, or {PROXY_ARTIFACTS}.",
)
S3_REFUSES = Diagnosis(
    "keeps artifacts on S3, which refuses this machine or does not answer",
    f"Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and MLFLOW_S3_ENDPOINT_URL, or {PROXY_ARTIFACTS}.",
)
TOO_LARGE = Diagnosis(
    "refuses an upload as too large",
    "Raise the limit of the proxy in front of it, such as nginx's client_max_body_size.",
)
ARTIFACTS = Diagnosis(
    "cannot store or serve artifacts",
    "Check that it serves artifacts, that its --artifacts-destination is writable and has room, and that no "
    "proxy limits their size.",
)
BY_CODE = {
    # MLflow gives a refused connection and a server's failure the same code.
    "INTERNAL_ERROR": Diagnosis("does not answer, or cannot reach its database"),
    "TEMPORARILY_UNAVAILABLE": Diagnosis("cannot reach its database"),
    "ENDPOINT_NOT_FOUND": Diagnosis("is not an MLflow server", "Check the address."),
    "UNAUTHENTICATED": LOGIN,
    "CUSTOMER_UNAUTHORIZED": LOGIN,
    "PERMISSION_DENIED": RIGHTS,
}
BY_STATUS: dict[int, Diagnosis] = {
    HTTPStatus.UNAUTHORIZED: LOGIN,
    HTTPStatus.FORBIDDEN: RIGHTS,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: TOO_LARGE,
}
STATUS_IN_TEXT = re.compile(r"error code (\d{3}) !=|(\d{3}) (?:Client|Server) Error|too many (\d{3}) error")
"""An HTTP status in the wording of MLflow, requests or urllib3. MLflow often keeps only an error's text."""


def diagnosis(error: Exception) -> Diagnosis | None:
    """None if the server has not failed, as when it reports that a model does not exist."""
    from mlflow.exceptions import MlflowException
    from requests import RequestException
    from sqlalchemy.exc import OperationalError

    if isinstance(error, ModuleNotFoundError):
        return NO_BOTO if error.name in ("boto3", "botocore") else None
    if type(error).__module__.startswith(("boto3.", "botocore.")):
        return S3_REFUSES
    if not isinstance(error, MlflowException | OperationalError | RequestException):
        return None
    text, code = str(error), getattr(error, "error_code", "INTERNAL_ERROR")
    if code not in BY_CODE:
        return None
    status = int("".join(found.groups(""))) if (found := STATUS_IN_TEXT.search(text)) else 0
    if "Invalid Host header" in text:
        return HOST
    if status in BY_STATUS:
        return BY_STATUS[status]
    # A server that cannot take an upload often hangs up without a status.
    if "/mlflow-artifacts/" in text and "Failed to establish a new connection" not in text:
        return ARTIFACTS
    if status == HTTPStatus.NOT_FOUND and "/logged-models" in text:
        return VERSION_2
    return BY_CODE[code]
