"""Real streams on loopback."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import cv2
import pytest

from edge.video import gstreamer
from edge.video.sources import open_source
from tests.support.rtsp import ENCODED_PASSWORD, PASSWORD, PASSWORD_PIECES, RtspCamera
from tests.support.runs import RED, plain, read_events, running
from tests.support.servers import wait_for

pytestmark = pytest.mark.slow

RED_STREAM = "color=red:size=64x48:rate=30"


@contextmanager
def reading(uri):
    source, frames = open_source(uri), []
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


def test_a_wrong_password_is_suspected_and_an_encoded_one_works(tmp_path, capfd, caplog):
    with RtspCamera(tmp_path, RED_STREAM) as camera:
        with reading(camera.url(ENCODED_PASSWORD)) as (_, frames):
            camera.serve_until(lambda: frames)
        with reading(camera.url(PASSWORD + "x")) as (source, frames):
            wait_for(lambda: source.fault)
    assert "check the user, the password" in source.fault
    assert not frames
    assert not shows_password("".join(capfd.readouterr()) + caplog.text)


def test_a_jetson_whose_hardware_decoder_fails_still_gets_frames(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(gstreamer, "has_hardware_decoder", lambda: True)
    monkeypatch.setattr(gstreamer, "rtsp_pipeline", lambda url: "nosuchsrc ! appsink")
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


class MotionJpeg(BaseHTTPRequestHandler):
    def do_GET(self):
        if parse_qs(urlsplit(self.path).query).get("password") != [PASSWORD]:
            self.send_error(403)
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=next")
        self.end_headers()
        jpeg = cv2.imencode(".jpg", plain(RED))[1].tobytes()
        head = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        with suppress(OSError):
            while True:
                self.wfile.write(head + jpeg + b"\r\n")
                time.sleep(0.03)

    def log_message(self, *arguments):
        pass


def test_motion_jpeg_with_the_password_in_the_query(capfd, caplog):
    with ThreadingHTTPServer(("127.0.0.1", 0), MotionJpeg) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/video?user=me&password={PASSWORD}"
        with reading(url) as (_, frames):
            wait_for(lambda: frames)
        server.shutdown()
    assert frames[0].picture[0, 0].tolist() == pytest.approx(RED, abs=4)
    assert not shows_password("".join(capfd.readouterr()) + caplog.text)
