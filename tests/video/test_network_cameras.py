"""Real streams on loopback."""

import base64
import hashlib
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from urllib.request import parse_http_list, parse_keqv_list

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.video import connection, gstreamer, http_camera, network
from edge.video.cameras import PipelineCamera
from edge.video.capture import RefusedLoginError
from edge.video.http_camera import split_jpegs
from edge.video.network import NetworkCamera
from edge.video.sources import open_source
from tests.support.rtsp import ENCODED_PASSWORD, PASSWORD, PASSWORD_PIECES, RtspCamera
from tests.support.runs import RED, plain, read_events, running
from tests.support.servers import free_port, program, wait_for

pytestmark = pytest.mark.slow

RED_STREAM = "color=red:size=64x48:rate=30"


@pytest.fixture(autouse=True)
def _patience(monkeypatch):
    """On a busy machine, a server's slow answer would otherwise be the fault that is named."""
    monkeypatch.setattr(network, "PROBE_TIMEOUT_S", 50)
    monkeypatch.setattr(http_camera, "READ_TIMEOUT_S", 50)
    monkeypatch.setattr(connection, "SILENCE_LIMIT_S", 50)


@contextmanager
def reading(uri, **options):
    source, frames = open_source(uri, **options), []
    thread = threading.Thread(target=lambda: frames.extend(source.frames()))
    thread.start()
    try:
        yield source, frames
    finally:
        source.close()
        thread.join()


def shows_password(text):
    return any(piece in text for piece in PASSWORD_PIECES)


def test_a_run_outlasts_each_fault_and_shows_no_password(tmp_path, colours):
    events, printed = tmp_path / "events.jsonl", tmp_path / "printed.txt"

    def said(words):
        return printed.read_text().count(words)

    with RtspCamera(tmp_path, RED_STREAM) as camera, printed.open("w") as log:
        options = "--model", colours, "--source", camera.url(), "--gate", "off", "--output", events
        with running("run", *options, stdout=log) as run:
            wait_for(lambda: said("nothing answers"))
            for fault in (camera.kill, camera.freeze, camera.stop_publishing, run.terminate):
                connections, size = said("Reading rtsp"), events.stat().st_size
                camera.serve_until(lambda n=connections: said("Reading rtsp") > n)
                wait_for(lambda size=size: events.stat().st_size > size)
                losses = said("No picture")
                fault()
                wait_for(lambda n=losses: said("No picture") > n or run.poll() is not None)
            assert run.wait() == 0
    assert said("stopped answering")
    assert {event["label"] for event in read_events(events)} == {"red"}
    frames = [event["frame"] for event in read_events(events)]
    assert frames == sorted(set(frames))
    assert not shows_password(printed.read_text() + events.read_text())


def test_a_wrong_password_is_named_and_an_encoded_one_works(tmp_path, capfd, caplog):
    with RtspCamera(tmp_path, RED_STREAM) as camera:
        with reading(camera.url(ENCODED_PASSWORD)) as (_, frames):
            camera.serve_until(lambda: frames)
        with reading(camera.url(PASSWORD + "x")) as (source, frames):
            wait_for(lambda: source.fault)
        behind = NetworkCamera(camera.url(PASSWORD + "x"))
        with pytest.raises(RefusedLoginError):
            next(PipelineCamera("a pipeline", "nosuchsrc ! appsink", "mend it", behind).read())
    assert "it refuses the login" in source.fault
    assert "the next try is minutes away" in caplog.text
    assert not frames
    assert not shows_password("".join(capfd.readouterr()) + caplog.text)


def test_a_jetson_whose_hardware_decoder_fails_still_gets_frames(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(gstreamer, "has_hardware_decoder", lambda: True)
    monkeypatch.setattr(gstreamer, "rtsp_pipeline", lambda *_: "nosuchsrc ! appsink")
    with RtspCamera(tmp_path, RED_STREAM) as camera, reading(camera.url()) as (_, frames):
        camera.serve_until(lambda: frames)
    assert "the CPU decodes it" in caplog.text


@pytest.mark.skipif(not gstreamer.available(), reason="this OpenCV has no GStreamer")
def test_a_users_pipeline(tmp_path, capfd, caplog):
    with RtspCamera(tmp_path, RED_STREAM) as camera:
        tail = "decodebin ! videoconvert ! video/x-raw,format=BGR ! appsink"
        with reading(f"rtspsrc location={camera.url()} ! {tail}") as (source, frames):
            wait_for(lambda: source.fault)
            camera.serve_until(lambda: frames)
    assert frames[0].picture[0, 0].argmax() == 2
    assert not shows_password("".join(capfd.readouterr()) + caplog.text)


@pytest.mark.skipif(not gstreamer.available(), reason="this OpenCV has no GStreamer")
def test_the_jetsons_pipeline_is_accepted_only_once_it_gives_a_frame(tmp_path, monkeypatch, caplog):
    pipeline = gstreamer.rtsp_pipeline
    monkeypatch.setattr(gstreamer, "has_hardware_decoder", lambda: True)
    without_nvidia = lambda *given: pipeline(*given).replace("nvvidconv", "videoconvert")  # noqa: E731
    monkeypatch.setattr(gstreamer, "rtsp_pipeline", without_nvidia)
    with RtspCamera(tmp_path, RED_STREAM) as camera:
        camera.start()
        camera.stop_publishing()
        with reading(camera.url()) as (source, frames):
            assert wait_for(lambda: source.fault) == "it has no stream at that path"
        with reading(camera.url()) as (source, frames):
            camera.serve_until(lambda: frames)
    assert type(frames[0].pixels) is np.ndarray  # from OpenCV, and not from PyAV
    assert frames[0].picture[0, 0].argmax() == 2


def test_a_self_signed_certificate_is_named_and_can_be_accepted(tmp_path):
    with RtspCamera(tmp_path, RED_STREAM, encrypted=True) as camera:
        with reading(camera.url(), verify_tls=False) as (_, frames):
            camera.serve_until(lambda: frames)
        with reading(camera.url()) as (source, frames):
            wait_for(lambda: source.fault or frames)
    assert not frames
    assert "certificate is not trusted" in source.fault
    assert "--no-verify-tls" in source.fault


@pytest.mark.parametrize(
    ("sent", "read", "encoding"),
    [
        ("tcp://127.0.0.1:{}?listen=1", "tcp://127.0.0.1:{}", "-c:v libx264 -f h264"),
        ("udp://127.0.0.1:{}?pkt_size=188", "udp://127.0.0.1:{}", "-c:v libx264 -f mpegts"),
    ],
    ids=["tcp", "udp"],
)
def test_plain_streams(sent, read, encoding):
    port = free_port()
    film = f"-v error -nostdin -re -f lavfi -i {RED_STREAM} -g 10 -tune zerolatency {encoding}"
    with subprocess.Popen([program("ffmpeg"), *film.split(), sent.format(port)]) as sender:
        try:
            with reading(read.format(port)) as (_, frames):
                wait_for(lambda: frames)
        finally:
            sender.kill()
    assert frames[0].picture[0, 0].argmax() == 2


JPEG = cv2.imencode(".jpg", plain(RED))[1].tobytes()
PARTS = {
    "/tidy": b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(JPEG)
    + JPEG
    + b"\r\n",
    "/esp32": b"Content-Type: image/jpeg\n\n" + JPEG + b"\r\n--other",
}


class HttpCamera(BaseHTTPRequestHandler):
    def do_GET(self):
        url, login = urlsplit(self.path), base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        in_query = parse_qs(url.query).get("password") == [PASSWORD]
        if not in_query and self.headers["Authorization"] != f"Basic {login}":
            self.answer(401, "WWW-Authenticate", 'Basic realm="camera"')
        elif url.path in PARTS:
            self.answer(200, "Content-Type", "multipart/x-mixed-replace;boundary=next")
            with suppress(OSError):
                while self.wfile.write(PARTS[url.path]):
                    time.sleep(0.03)
        elif url.path == "/snapshot":
            self.answer(200, "Content-Type", "image/jpeg", JPEG)
        else:
            self.answer(200 if url.path == "/" else 404, "Content-Type", "text/html", b"<html>")

    def answer(self, status, header, value, body=b""):
        self.send_response(status)
        self.send_header(header, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def host():
    with ThreadingHTTPServer(("127.0.0.1", 0), HttpCamera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "url",
    [
        "http://{0}/tidy?user=me&password={1}",
        "http://me:{1}@{0}/esp32",
        "http://me:{1}@{0}/snapshot",
    ],
)
def test_jpeg_pictures_over_http(host, url, capfd, caplog):
    with reading(url.format(host, PASSWORD)) as (source, frames):
        wait_for(lambda: len(frames) > 2)
    assert frames[0].picture[0, 0].tolist() == pytest.approx(RED, abs=4)
    assert frames[0].taken_at.tzinfo
    assert source.reconnects == 0
    assert not shows_password("".join(capfd.readouterr()) + caplog.text)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://me:x{1}@{0}/tidy", "it refuses the login"),
        ("http://me:{1}@{0}/absent", "no stream at that path"),
        ("http://me:{1}@{0}/", "with a web page"),
        ("https://me:{1}@{0}/tidy", "does not speak TLS"),
    ],
)
def test_an_http_fault_is_named(host, url, cause):
    with reading(url.format(host, PASSWORD)) as (source, _):
        assert cause in wait_for(lambda: source.fault)


def digest(algorithm):
    return f'Digest realm="cam", qop="auth", nonce="abc", algorithm={algorithm}'


class DigestCamera(HttpCamera):
    """Checks a login as RFC 7616 says, and notes each one that is sent."""

    def do_GET(self):
        if sent := self.headers["Authorization"]:
            self.server.logins.append((self.headers["Host"], sent))
        if self.path == "/open":
            self.answer(302, "Location", "/snapshot?size=1")
        elif not (sent and self.is_right(sent)):
            self.send_response(401)
            for challenge in self.server.challenges:
                self.send_header("WWW-Authenticate", challenge)
            self.end_headers()
        elif self.path == "/moved":
            self.answer(307, "Location", "/snapshot")
        elif self.path == "/away":
            self.answer(302, "Location", f"http://localhost:{self.server.server_port}/snapshot")
        else:
            self.answer(200, "Content-Type", "image/jpeg", JPEG)

    def is_right(self, sent):
        fields = parse_keqv_list(parse_http_list(sent.removeprefix("Digest ")))

        def hashed(*parts):
            name = fields["algorithm"].replace("-", "")
            return hashlib.new(name, ":".join(parts).encode()).hexdigest()

        secret, request = hashed("me", "cam", PASSWORD), hashed("GET", self.path)
        return fields["response"] == hashed(
            secret, "abc", fields["nc"], fields["cnonce"], "auth", request
        )


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), DigestCamera) as server:
        server.logins, server.challenges = [], [digest("MD5")]
        server.url = f"http://me:{PASSWORD}@127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("path", "challenges"),
    [
        ("/snapshot", [digest("SHA-256"), digest("MD5")]),
        ("/snapshot", [digest("SHA-512-256"), digest("SHA-256")]),
        ("/snapshot", ['Basic realm="cam"', digest("MD5")]),
        ("/snapshot", [f'Negotiate, Basic realm="cam", {digest("MD5")}']),
        ("/open", [digest("MD5")]),
        ("/moved", [digest("SHA-256")]),
    ],
)
def test_digest_logins_and_redirects(server, path, challenges):
    server.challenges = challenges
    with reading(server.url + path) as (source, frames):
        wait_for(lambda: frames or source.fault)
    assert source.fault is None
    assert all(login.startswith("Digest ") for _, login in server.logins)


def test_a_login_does_not_follow_a_redirect_to_another_host(server):
    with reading(f"{server.url}/away") as (source, _):
        wait_for(lambda: source.fault)
    assert [host for host, _ in server.logins] == [f"127.0.0.1:{server.server_port}"]


def test_a_wrong_password_is_sent_once_and_no_log_shows_a_token(server, caplog):
    caplog.set_level("INFO")
    with reading(server.url.replace("me:", "me:x") + "/5nPr7RCm?key=s3cr") as (source, _):
        wait_for(lambda: source.fault)
        time.sleep(0.6)  # Any other fault is tried again twice in this time.
    assert len(server.logins) == 1
    assert "HTTP Request" in caplog.text
    assert "5nPr" not in caplog.text
    assert not shows_password(caplog.text)


@given(st.lists(st.binary(max_size=9), min_size=1, max_size=4), st.integers(1, 700))
def test_jpegs_are_found_whatever_lies_between_them(junk, size):
    thumbnail = b"\xff\xe1" + (len(JPEG) + 2).to_bytes(2, "big") + JPEG
    whole = JPEG[:2] + thumbnail + JPEG[2:]
    stream = b"".join(part.replace(b"\xff", b"") + whole for part in junk)
    chunks = (stream[at : at + size] for at in range(0, len(stream), size))
    assert list(split_jpegs(chunks)) == [whole] * len(junk)
