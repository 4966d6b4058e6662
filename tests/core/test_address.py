from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.core.address import escape_url, is_path, redact
from edge.video.gstreamer import users_pipeline


@pytest.mark.parametrize(
    "path", ["a.mp4", "./0", "2024 trap/é.JPG", "12:30.mp4", "wow ! a bird.mp4", "me@home/a", "src"]
)
def test_paths_are_shown_whole(path):
    assert is_path(path)
    assert redact(path) == path


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("rtsp://cam.local/main", "rtsp://cam.local/main"),
        (" RTSP://me:s3cr@t#1%@[::1]:554/main ", "RTSP://***@[::1]:554/main"),
        ("rtsp://me:s3/cr?t@cam", "rtsp://***@cam"),
        ("http://cam/video?user=me&password=s3cr", "http://cam/video?***"),
        ("http://cam:80/video?password=s3@cr#t%", "http://***"),
        ("rtsp://cam/user=me&password=s3cr&channel=1", "rtsp://cam/***"),
        ("rtsp://nvr/Streaming/Channels/101", "rtsp://nvr/Streaming/Channels/101"),
        ("rtsp://nvr:7447/5nPr7RCmueGTKMP7", "rtsp://nvr:7447/***"),
        ("rtmp://host/live/opensesame/main", "rtmp://host/live/***"),
        ("http://cam/48151623/video.mjpg", "http://cam/***"),
        ("rtsp://cam/main;jsessionid=s3cr", "rtsp://cam/***"),
        ("rtsp://me:123/s3cr@cam/main", "rtsp://***"),
        ("rtsp:/me:s3cr@cam/main", "***"),
        ("rtsp//me:s3cr@cam/main", "***"),
        ("me:s3cr@cam/main", "***"),
        ('"rtsp://me:s3cr@cam/main"', "***"),
        ('rtspsrc location=rtsp://cam user-pw="s3 ! cr" ! decodebin ! appsink', "rtspsrc ***"),
        ("souphttpsrc location=http://me:s3cr@cam ! fakesink", "souphttpsrc ***"),
        ("csi://0?fps=30", "csi://0?fps=30"),
    ],
)
def test_what_is_shown(uri, shown):
    assert not is_path(uri)
    assert redact(uri) == shown


@pytest.mark.parametrize("start", ["10.0.0.1/", "10.0.0.1:7447/", "/etc/edge/nvr.lan:7447/"])
def test_a_token_is_hidden_in_an_address_that_lacks_its_scheme(start):
    assert redact(f"{start}5nPr7RCmueGTKMP7") == f"{start}***"


@given(st.text("@#%:?&=!+ é'\"\\aZ0", max_size=12))
def test_a_password_typed_raw_arrives_whole_and_is_never_shown(middle):
    password = f"qq#{middle}#qq"
    uri = f"rtsp://me:{password}@cam:554/main?channel=1"
    url = urlsplit(escaped := escape_url(uri))
    assert (url.hostname, url.port, url.path, url.query) == ("cam", 554, "/main", "channel=1")
    assert unquote(url.password) == password
    assert escape_url(escaped) == escaped
    assert "qq" not in redact(uri) + redact(escaped)


@pytest.mark.parametrize("typed", ["s3cr@t#1%", "s3cr%40t%231%25"])
def test_a_password_in_a_query(typed):
    url = urlsplit(escape_url(f"http://cam:81/video?user=me&password={typed}&size=1"))
    assert url.netloc == "cam:81"
    assert parse_qs(url.query) == {"user": ["me"], "password": ["s3cr@t#1%"], "size": ["1"]}


def test_an_at_sign_in_a_path_is_no_login():
    assert escape_url("http://cam:81/video@2x.mjpg") == "http://cam:81/video@2x.mjpg"


@pytest.mark.parametrize("quote", ["", '"', "'"])
def test_a_password_in_a_pipeline(quote):
    typed = f"rtspsrc location={quote}rtsp://me:s3cr@t#1%@cam/a{quote} latency=0 ! appsink"
    escaped = 'rtspsrc location="rtsp://me:s3cr%40t%231%25@cam/a" latency=0 ! appsink'
    assert users_pipeline(typed) == escaped
