import re
import socket

import numpy as np
import pytest

from callgrade import Verdict
from tests.helpers.api_client import assert_problem
from tests.helpers.paths import EXAMPLES
from tests.helpers.processes import run_server
from tests.helpers.signals import encode_wav, make_speech

CALL = (EXAMPLES / "call.wav").read_bytes()
ULAW = encode_wav(make_speech(3), 8_000, "ULAW", "RAW")


@pytest.fixture(scope="module")
def client():
    with run_server() as client:
        yield client


def test_form_and_body_give_the_librarys_verdict(client, classifier):
    expected = classifier.classify(CALL).model_dump(mode="json")
    assert client.post("/classify", files={"file": CALL}).json() == expected
    assert client.post("/classify", content=CALL).json() == expected
    assert client.post("/classify", content=iter([CALL[:99], CALL[99:]])).json() == expected
    assert client.get("/readyz").json()["model"] == expected["model"]


def test_headerless_format_comes_from_file_name_field_or_query(client):
    for response in (
        client.post("/classify", files={"file": ("CALL.ULAW", ULAW)}),
        client.post("/classify", files={"file": ULAW}, data={"format": "ulaw"}),
        client.post("/classify?format=ulaw", content=ULAW),
    ):
        assert response.json()["duration_s"] == 3
    assert_problem(client.post("/classify", content=ULAW), 422, "pass format")


@pytest.mark.parametrize(
    ("request_options", "status", "cause"),
    [
        ({}, 422, "empty"),
        ({"files": {"file": b""}}, 422, "empty"),
        ({"files": {"audio": CALL}}, 422, "field 'file'"),
        ({"content": CALL[:9000]}, 422, "truncated"),
        ({"content": encode_wav(np.full(999, np.nan, "f"), subtype="FLOAT")}, 422, "NaN"),
        ({"content": ULAW, "params": {"format": "concat"}}, 422, "unknown format"),
        ({"content": ULAW, "params": {"format": "ulaw", "sample_rate": "x"}}, 422, "sample_rate"),
        ({"content": ULAW, "params": {"format": "ulaw", "sample_rate": "1"}}, 413, "1 Hz"),
        ({"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 400, "boundary"),
        (
            {"content": b"junk", "headers": {"content-type": "multipart/form-data; boundary=b"}},
            400,
            "malformed",
        ),
    ],
)
def test_bad_input_is_a_problem_that_names_its_cause(client, request_options, status, cause):
    assert_problem(client.post("/classify", **request_options), status, cause)


def test_unknown_routes_and_methods_are_problems_too(client):
    assert_problem(client.get("/nothing"), 404, "Not Found")
    assert_problem(client.get("/classify"), 405, "Not Allowed")


def test_oversized_upload_is_refused_before_it_is_sent(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=10) as connection:
        connection.sendall(
            b"POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99000000000\r\n\r\n"
        )
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


def test_api_docs_need_no_internet_and_their_example_is_a_verdict(client):
    page = client.get("/docs").text
    assert "://" not in page
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert assets
    assert all(client.get(asset).is_success for asset in assets)
    [example] = client.get("/openapi.json").json()["components"]["schemas"]["Verdict"]["examples"]
    assert Verdict.model_validate(example).label == "background_noise"
