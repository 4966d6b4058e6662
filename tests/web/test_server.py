import base64
import json
import socket
import weakref
from contextlib import ExitStack, closing
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from edge.core.errors import InputError
from edge.core.pictures import Region
from edge.web import camera_view
from tests.support.events import HOSTILE_LABELS, make_camera, make_event, make_frame, make_status
from tests.support.servers import listening

TOKEN = "s3cret: é"


def get(server, path, **headers):
    with closing(HTTPConnection(urlsplit(server.url).netloc, timeout=60)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def connect(server):
    return socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=60)


def decode(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def test_the_status_has_counters_the_prior_and_recent_events(run):
    server = run.serve()
    events = [make_event(index % 8) for index in range(30)]
    for event in events:
        server.send(event)
    (camera,) = json.loads(get(server, "/status")[1])["cameras"]
    assert (camera["dropped"], camera["tracker"]["state"]) == (7, "adapting")
    assert camera["prior"][0] == {"index": 0, "label": HOSTILE_LABELS[0], "share": 8 / 36}
    assert [one["id"] for one in camera["recent"]] == [event.id for event in events[:-13:-1]]
    assert b'index="3",label="=1+1"} 4.0' in get(server, "/metrics")[1]


@pytest.mark.parametrize(
    ("connected", "stalled", "code", "problems"),
    [
        ((True, True), False, 200, []),
        ((True, False), False, 200, ["b is not connected"]),
        ((False, False), False, 503, ["a is not connected", "b is not connected"]),
        ((True, True), True, 503, ["the loop has stalled"]),
    ],
)
def test_health(run, connected, stalled, code, problems):
    cameras = [
        make_camera(run.prior, name, connected=connected[at]) for at, name in enumerate("ab")
    ]
    run.status = make_status(*cameras, stalled=stalled)
    status, body = get(run.serve(), "/healthz")
    assert (status, json.loads(body)) == (code, {"ok": code == 200, "problems": problems})


def test_a_picture_is_encoded_only_when_asked_for_and_once_for_all(run, monkeypatch):
    encoded = []
    to_jpeg = camera_view.to_jpeg
    monkeypatch.setattr(camera_view, "to_jpeg", lambda *given: encoded.append(1) or to_jpeg(*given))
    server = run.serve()
    assert get(server, "/picture.jpg")[0] == 404
    for index in range(20):
        frame = make_frame(index, np.full((1080, 1920, 3), 10 * index, np.uint8))
        server.show("camera", frame)
        server.send(make_event(frame=frame))
    assert not encoded
    (jpeg,) = {get(server, "/picture.jpg")[1] for _ in range(5)}
    assert (len(encoded), decode(jpeg).shape, decode(jpeg).mean()) == (1, (540, 960, 3), 190)


@pytest.mark.parametrize("side_px", [40, 2000])
def test_a_past_visit_keeps_a_thumbnail_of_its_crop_and_not_its_frame(run, side_px):
    server = run.serve()
    picture = np.zeros((side_px, side_px, 3), np.uint8)
    picture[:, side_px // 2 :] = 255
    event = replace(
        make_event(frame=make_frame(picture=picture)),
        picture=picture[:, picture.shape[1] // 2 :].copy(),
    )
    server.send(event)
    path, held = f"/thumbnail.jpg?id={event.id}", weakref.ref(picture)
    del picture, event
    assert held() is None
    assert decode(get(server, path)[1]).min() == 255


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("/picture.jpg?camera=other", 404),
        ("/thumbnail.jpg", 404),
        ("/history?span=1y", 400),
        ("/server.py", 404),
    ],
)
def test_bad_requests_are_refused(run, path, code):
    assert get(run.serve(), path)[0] == code


@pytest.mark.parametrize("path", ["/", "/status", "/healthz", "/metrics", "/picture.jpg"])
def test_every_address_needs_the_token(run, path):
    server = run.serve(token=TOKEN)
    server.show("camera", make_frame())
    basic = base64.b64encode(f"anyone:{TOKEN}".encode())
    for right in (f"Bearer {TOKEN}".encode(), b"basic " + basic):
        assert get(server, path, Authorization=right, Host="feeder.example")[0] == 200
    for wrong in (b"Bearer s3cret", b"Bearer ", b"Bearer \xff", b"Basic a", TOKEN.encode()):
        assert get(server, path, Authorization=wrong)[0] == 401
    assert get(server, path)[0] == 401


def test_without_a_token_only_a_loopback_name_is_answered(run):
    server = run.serve()
    hosts = {"localhost:9000": 200, "[::1]": 200, "feeder.example": 403}
    assert {host: get(server, "/status", Host=host)[0] for host in hosts} == hosts


def test_the_token_reaches_no_log_even_from_a_malformed_request(run, caplog):
    caplog.set_level("INFO")
    server = run.serve(token=TOKEN)
    get(server, "/status?token=s3cret")
    with connect(server) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nAuthorization Bearer s3cret\r\n\r\n")
        assert b" 400 " in client.recv(100)
    server.close()
    assert server.url in caplog.text
    assert "s3cret" not in caplog.text


def test_viewers_that_never_read_hold_up_nobody(run):
    server = run.serve()
    noise = np.random.default_rng(0).integers(0, 256, (720, 960, 3), np.uint8)
    server.show("camera", make_frame(picture=noise))
    with ExitStack() as viewers:
        for _ in range(3):  # each asks for far more than its socket can hold
            viewer = viewers.enter_context(connect(server))
            viewer.sendall(b"GET /picture.jpg HTTP/1.1\r\nHost: localhost\r\n\r\n" * 25)
            viewer.recv(1)
        event = make_event()
        server.send(event)
        assert event.id.encode() in get(server, "/status")[1]
        server.close()
        assert not listening(urlsplit(server.url).port)


def test_a_port_in_use_is_one_message_and_is_free_again_after_close(run):
    first = run.serve()
    address = urlsplit(first.url).netloc
    get(first, "/")
    with pytest.raises(InputError, match=f"{address}: another program is using that port"):
        run.serve(address)
    first.close()
    assert get(run.serve(address), "/healthz")[0] == 200


def test_the_picture_can_show_each_box_with_its_label(run):
    server, box = run.serve(), Region(0.25, 0.5, 0.75, 0.9)
    event = replace(make_event(), box=box, crop=box)
    frame = make_frame(picture=np.full((200, 400, 3), 128, np.uint8))
    server.show("camera", replace(frame, boxes={event.id: box}))
    server.send(event)
    plain, boxed = (decode(get(server, f"/picture.jpg{x}")[1]) for x in ("", "?boxes=1"))
    assert np.ptp(plain) < 3
    assert np.ptp(boxed[140, 100]) > 60
    assert boxed[78:80, 105:200].mean() < 64


def test_an_unusable_view_is_a_problem_that_a_restart_would_not_mend(run):
    run.status = make_status(make_camera(run.prior, view_fault="it is moving"))
    server = run.serve()
    code, body = get(server, "/healthz")
    assert (code, json.loads(body)["problems"]) == (
        200,
        ["camera has no usable view: it is moving"],
    )
    assert b'edge_view_usable{camera="camera"} 0.0' in get(server, "/metrics")[1]
