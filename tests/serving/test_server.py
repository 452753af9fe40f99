"""`timbrel serve`, as a real process on loopback."""

import asyncio
import io
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import av
import httpx
import numpy as np
import psutil
import pytest
import soundfile
from prometheus_client.parser import text_string_to_metric_families
from workspace import free_port, wait_until

from timbrel.audio import decoding
from timbrel.audio.samples import SAMPLE_RATE

MEGABYTES, REQUESTS = 5, 48


@pytest.fixture(scope="module")
def server(trained):
    url = f"http://127.0.0.1:{(port := free_port())}"
    options = ["--port", port, "--max-megabytes", MEGABYTES, "--max-requests", REQUESTS]
    with (
        trained.serving(f"{url}/health", "timbrel", "serve", *options) as process,
        httpx.Client(base_url=url, trust_env=False, timeout=120) as web,
    ):
        yield SimpleNamespace(url=url, port=port, web=web, process=psutil.Process(process.pid))


def metrics(server):
    families = text_string_to_metric_families(server.web.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return Counter({" ".join([each.name, *each.labels.values()]): each.value for each in samples})


def wav(samples, rate=SAMPLE_RATE):
    soundfile.write(file := io.BytesIO(), samples, rate, format="WAV")
    return file.getvalue()


def ten_minute_mp3(paths):
    """One minute, ten times over: MP3 files can be joined end to end."""
    samples = np.resize(np.concatenate([decoding.load(path) for path in paths]), 59 * SAMPLE_RATE)
    options = {"write_xing": "0", "id3v2_version": "0"}
    with av.open(file := io.BytesIO(), "w", "mp3", options=options) as media:
        track = media.add_stream("mp3", SAMPLE_RATE, layout="mono", bit_rate=48_000)
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate = SAMPLE_RATE
        media.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue() * 10


def test_each_of_several_files_gets_a_named_result_and_a_timeline_if_asked(server, champions, paths):
    talk = wav(np.concatenate([np.pad(decoding.load(path), 8000) for path in paths]))
    uploads = {"Zoë.wav": paths[0].read_bytes(), "bad.wav": b"not audio", "talk.wav": talk}
    files = [("audio", each) for each in uploads.items()]
    one, bad, three = server.web.post("/predict?timeline=true", files=files).json()
    assert [result["file"] for result in (one, bad, three)] == list(uploads)
    assert "cannot be decoded" in bad["error"] and bad["arousal"] is None
    whole = champions.predict(paths[0]).drop(columns="file").iloc[0].to_dict()
    assert {name: one[name] for name in whole} == pytest.approx(whole, abs=1e-4)
    turns = champions.predict(talk, timeline=True).drop(columns=["file", "error"]).to_dict("records")
    assert len(turns) == 3
    for served, expected in zip(three["timeline"], turns, strict=True):
        assert {name: served[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert server.web.post("/predict", files=files[:1]).json() == one | {"timeline": None}


def test_a_chunked_upload_is_taken_within_the_limit(server, paths):
    def post(data):
        form = httpx.Request("POST", server.url, files={"audio": data})
        headers = {"content-type": form.headers["content-type"]}
        answer = server.web.post("/predict", content=iter([form.read()]), headers=headers)
        assert answer.request.headers["transfer-encoding"] == "chunked"
        return answer

    assert post(paths[0].read_bytes()).json()["nearest_speaker"] == "s01"
    assert post(bytes((MEGABYTES + 1) * 2**20)).status_code == 413


def test_unknown_parameters_are_refused_by_name(server, paths):
    files = {"audio": paths[0].read_bytes()}
    for name, options in [
        ("timelime", {"params": {"timelime": "true"}}),
        ("timeline", {"params": {"timeline": "perhaps"}}),
        ("channels", {"data": {"channels": "true"}}),
    ]:
        answer = server.web.post("/predict", files=files, **options)
        assert (answer.status_code, name in answer.text) == (422, True)


def test_metrics_count_and_show_drift_and_hold_no_names(server, paths):
    before = metrics(server)
    narrow = [wav(decoding.load(path)[::2], SAMPLE_RATE // 2) for path in paths] * 4
    files = [("audio", ("Ada Lovelace.wav", data)) for data in [*narrow, wav(np.zeros(SAMPLE_RATE))]]
    results = server.web.post("/predict", files=files).json()
    server.web.get("/Ada Lovelace")
    after = metrics(server)
    added = after - before
    assert (
        added["timbrel_requests_total /predict 200"] == added["timbrel_request_seconds_count /predict"] == 1
    )
    assert added["timbrel_requests_total other 404"] == 1
    assert added["timbrel_recordings_total"] == added["timbrel_warnings_total"] == len(files)
    assert added["timbrel_unknown_total"] == sum(result["speaker"] == "unknown" for result in results) > 0
    for share, count in (("warning", "warnings"), ("unknown", "unknown")):
        expected = after[f"timbrel_{count}_total"] / after["timbrel_recordings_total"]
        assert after[f"timbrel_{share}_ratio"] == pytest.approx(expected)
    drift, distance = (f"timbrel_drift_{kind} highest_hertz arousal" for kind in ("ratio", "distance"))
    assert before[drift] < 0.5 < after[drift] and before[distance] == 0 < 1000 < after[distance]
    assert not any(name in server.web.get("/metrics").text for name in ("Ada", "s01"))


def test_a_full_queue_answers_503_and_empties_when_its_clients_leave(server, paths):
    head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n"
    head += "Content-Type: multipart/form-data; boundary=x\r\n\r\n"
    stalled = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(REQUESTS)]
    for connection in stalled:
        connection.sendall(head.encode())
    wait_until(lambda: metrics(server)["timbrel_requests_in_flight"] == REQUESTS, 20)
    refused = server.web.post("/predict", files={"audio": paths[0].read_bytes()})
    assert (refused.status_code, refused.headers["retry-after"]) == (503, "2")
    for connection in stalled:
        connection.close()
    wait_until(lambda: metrics(server)["timbrel_requests_in_flight"] == 0, 20)
    assert server.web.post("/predict", files={"audio": paths[0].read_bytes()}).status_code == 200


@pytest.mark.parametrize("query", ["", "?timeline=true"])
def test_forty_abandoned_long_uploads_leave_the_server_small_idle_and_answering(
    server, paths, query, record_property
):
    long, memory, waits = ten_minute_mp3(paths), [], []

    async def abandon():
        async with httpx.AsyncClient(base_url=server.url, trust_env=False, timeout=None) as web:
            posts = [
                asyncio.create_task(web.post(f"/predict{query}", files={"audio": long})) for _ in range(40)
            ]
            answered, waiting = await asyncio.wait(posts, timeout=5)
            for post in waiting:
                post.cancel()
            return [post.result() for post in answered]

    def watched(condition):
        started = time.monotonic()
        assert server.web.get("/health").json()["status"] == "ok"
        waits.append(time.monotonic() - started)
        memory.append(server.process.memory_info().rss)
        return condition

    before = metrics(server)
    with ThreadPoolExecutor() as pool:
        clients = pool.submit(asyncio.run, abandon())
        wait_until(lambda: watched((metrics(server) - before)["timbrel_requests_total /predict 503"]), 20)
        short = server.web.post("/predict", files={"audio": paths[0].read_bytes()})
        assert short.status_code == 200 and metrics(server)["timbrel_requests_in_flight"] > 0
        wait_until(lambda: watched(clients.done()), 60)
    left = time.monotonic()
    wait_until(lambda: watched(metrics(server)["timbrel_requests_in_flight"] == 0), 10)
    record_property("seconds until idle", time.monotonic() - left)
    record_property("most megabytes", max(memory) / 1e6)
    record_property("slowest health", max(waits))
    record_property("short clip", short.elapsed.total_seconds())

    assert server.process.cpu_percent(1) < 20
    assert max(memory) < 1.5e9 and max(waits) < 5
    refused = [answer for answer in clients.result() if answer.status_code != 200]
    assert {(answer.status_code, answer.headers["retry-after"]) for answer in refused} == {(503, "30")}
    assert (metrics(server) - before)["timbrel_requests_total /predict 499"] > 0


@pytest.mark.parametrize("command", ["serve", "ui"])
def test_a_port_in_use_gets_one_message(server, trained, command):
    output = trained.run("timbrel", command, "--port", server.port, ok=False)
    assert output.text == f"Error: Port {server.port} is in use. Choose another with --port.\n"
