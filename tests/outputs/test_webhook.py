import base64
import json
import logging
from contextlib import ExitStack, closing
from dataclasses import replace
from email.header import decode_header

import pytest

from edge.config.webhook import WebhookConfig
from edge.core.classes import Classes, Naming
from edge.outputs.webhook import Webhook
from tests.support.events import make_event, make_frame
from tests.support.history import running_site
from tests.support.receiver import Receiver
from tests.support.runs import BLUE, GREEN, RED, ask, edge, write_photos
from tests.support.servers import wait_for

LABELS = ("fox", "hen", "mésange\r\nHost: x")
CLASSES = Classes.of(LABELS)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def hook(receiver, monkeypatch):
    monkeypatch.setattr("edge.outputs.webhook.FIRST_RETRY_S", 0.01)
    monkeypatch.setattr("edge.outputs.webhook.LONGEST_RETRY_S", 0.05)
    with ExitStack() as stack:

        def hook(lossless=False, classes=CLASSES, **keys):
            config = WebhookConfig(**{"url": receiver.url, **keys})
            return stack.enter_context(closing(Webhook(config, lambda: classes, lossless)))

        yield hook


def send(sink, count):
    for number in range(count):
        sink.send(make_event(labels=LABELS, frame=make_frame(number)))


def frames(receiver):
    return [event["frame"] for event in receiver.events]


def test_a_receiver_that_was_away_gets_every_event_in_order(receiver, hook, caplog):
    send(sink := hook(), 30)
    assert "cannot be reached" in wait_for(lambda: sink.notice)
    receiver.statuses += [503, 200, 404, 429]
    receiver.start()
    wait_for(lambda: len(receiver.posts) == 30 and not sink.notice)
    assert (frames(receiver), sink.lost) == (list(range(30)), 0)
    assert caplog.text.count("cannot be reached") == 1


@pytest.mark.parametrize("lossless", [False, True])
def test_one_that_never_answers_holds_nothing_up(receiver, hook, monkeypatch, lossless):
    monkeypatch.setattr("edge.outputs.webhook.TIMEOUT_S", 0.05)
    receiver.statuses += [None] * 10_000
    receiver.start()
    send(sink := hook(lossless, queue=5), 20)
    assert sink.lost == 15
    assert "does not answer" in wait_for(lambda: sink.notice)
    sink.close()
    assert sink.lost == 20


def test_recorded_input_waits_for_room_in_the_queue(receiver, hook):
    receiver.start()
    send(sink := hook(lossless=True, queue=2), 20)
    sink.close()
    assert frames(receiver) == list(range(20))


def test_an_event_that_is_refused_does_not_block_the_next(receiver, hook):
    receiver.statuses += [200, 413]
    receiver.start()
    send(sink := hook(), 3)
    sink.close()
    assert (frames(receiver), sink.lost) == ([0, 2], 1)


def test_only_the_chosen_are_posted_whatever_they_are_called_now(receiver, hook, caplog):
    receiver.start()
    renamed = CLASSES.named(Naming({"fox": "red fox"}))
    sink = hook(classes=renamed, labels=["FOX", "badger"], min_confidence=0.5)
    fox = make_event(0, labels=renamed.labels)
    others = make_event(1, labels=LABELS), make_event(None, labels=LABELS)
    for event in (*others, replace(fox, confidence=0.4), fox):
        sink.send(event)
    sink.close()
    assert receiver.events == [fox.to_dict()]
    assert "No class is called 'badger'" in caplog.text


def test_the_crop_goes_only_if_asked_for_and_labels_stay_text_in_headers(receiver, hook):
    receiver.start()
    event = make_event(2, labels=LABELS)
    for picture in ("off", "on", "body"):
        sink = hook(picture=picture, headers={"Title": "{label}, {confidence} {{.x}}"})
        sink.send(event)
        sink.close()
    plain, inside, as_body = receiver.posts
    assert json.loads(plain.body) == json.loads(as_body.headers["X-Edge-Event"]) == event.to_dict()
    assert base64.b64decode(json.loads(inside.body)["picture"]) == as_body.body
    assert (as_body.headers["Content-Type"], as_body.body[6:10]) == ("image/jpeg", b"JFIF")
    assert decode_header(plain.headers["Title"])[0][0].decode() == LABELS[2] + ", 75% {{.x}}"


def test_secrets_are_sent_and_never_logged(receiver, hook, caplog):
    caplog.set_level(logging.DEBUG)
    url = f"http://ada:s3cret@127.0.0.1:{receiver.port}/s3cret?token=s3cret"
    send(sink := hook(url=url, headers={"Api-Key": "s3cret"}), 1)
    notice = wait_for(lambda: sink.notice)
    receiver.statuses.append(401)
    receiver.start()
    [post] = wait_for(lambda: receiver.posts)
    assert (post.path, post.headers["Api-Key"]) == ("/s3cret?token=s3cret", "s3cret")
    assert base64.b64decode(post.headers["Authorization"].split()[1]) == b"ada:s3cret"
    assert "s3cret" not in caplog.text + notice


@pytest.mark.slow
def test_events_that_wait_at_exit_are_posted_by_the_next_run(receiver, colours, tmp_path):
    def run(name, colour, *flags):
        photos = write_photos(tmp_path / name, [colour] * 2)
        return edge(
            "run", "--model", colours, "--source", photos, "--history", tmp_path / "h", *flags
        )

    run("before", GREEN)
    assert "wait for the next run: 2" in run("away", RED, "--webhook", receiver.url)
    run("without", (200, 200, 0))
    receiver.start()
    for name, colour in (("back", BLUE), ("later", (0, 100, 0))):
        run(name, colour, "--webhook", receiver.url)
    labels = [event["label"] for event in receiver.events]
    assert labels == ["red", "red", "blue", "blue", "green", "green"]


@pytest.mark.slow
def test_a_failure_shows_in_the_health_status(receiver, colours):
    with running_site(colours, webhook=receiver.url) as site:
        site.show_camera(RED)
        [problem] = wait_for(lambda: ask(site.port, "/healthz")[1]["problems"])
    assert problem == "the webhook at 127.0.0.1 fails: it cannot be reached, so events wait"
