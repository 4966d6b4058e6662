"""Posts events to an address, in order, and keeps them while its receiver is away."""

import base64
import json
import logging
import re
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx

from edge import __version__
from edge.config.webhook import WebhookConfig
from edge.core.classes import Classes
from edge.core.errors import InputError
from edge.core.names import name_key
from edge.core.records import Event
from edge.outputs.outbox import Backlog, Message, Outbox
from edge.outputs.pictures import to_jpeg

log = logging.getLogger(__name__)

TIMEOUT_S = 10.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 15.0
CLOSE_TIMEOUT_S = 5.0
IDLE_S = 0.2
QUALITY = 85
MAX_ANSWER_BYTES = 2**16  # A short answer is read, so that its connection can be used again.
# These refuse one event. Any other answer would refuse them all, so they wait for it to change.
REFUSALS = (400, 409, 413, 415, 422)
PLACEHOLDER = re.compile(r"\{(label|confidence|camera|direction|id)\}")


class Webhook:
    """Delivers each chosen event at least once. `classes` gives the classes' present names.

    `send` never waits, unless `lossless`, which is for recorded input: then a full queue holds
    it back for as long as the receiver answers.
    """

    name = "webhook"

    def __init__(
        self,
        config: WebhookConfig,
        classes: Callable[[], Classes],
        lossless: bool = False,
        backlog: Backlog | None = None,
    ) -> None:
        self.notice: str | None = None  # It says why events are not getting through.
        self._config, self._classes, self._lossless = config, classes, lossless
        self._receiver = f"the webhook at {config.host}"
        self._warn_of_unknown_labels()
        # The transport is used bare, because httpx's client logs each address that it calls.
        self._transport = httpx.HTTPTransport(verify=ssl.create_default_context())
        self._outbox = Outbox(self._receiver, config.queue, backlog)
        for fields in filter(self._is_chosen, backlog.unsent()) if backlog else ():
            jpeg = backlog.picture(fields["id"]) if backlog and config.picture != "off" else b""
            self._outbox.put(Message.of(fields, jpeg))
        self._closed = threading.Event()
        threading.Thread(target=self._deliver, name="edge-webhook-sender", daemon=True).start()

    @property
    def lost(self) -> int:
        return self._outbox.losses.count

    def send(self, event: Event) -> None:
        if self._is_chosen(fields := event.to_dict()):
            crop = None if self._config.picture == "off" else event.picture
            jpeg = b"" if crop is None else to_jpeg(crop, QUALITY)
            self._outbox.put(Message.of(fields, jpeg), wait=self._lossless)

    def close(self) -> None:
        if not self._closed.is_set():
            self._outbox.drain(CLOSE_TIMEOUT_S, while_moving=self._lossless)
            self._closed.set()
            self._outbox.close()

    def _is_chosen(self, fields: dict[str, Any]) -> bool:
        if fields["confidence"] < self._config.min_confidence:
            return False
        if not self._config.labels or fields["label"] is None:
            return not self._config.labels
        classes = self._classes()
        return name_key(fields["label"]) in {_key(name, classes) for name in self._config.labels}

    def _warn_of_unknown_labels(self) -> None:
        for name in self._config.labels:
            try:
                if self._classes().follow(name) is None:
                    self._classes().index(name)
            except InputError as error:
                log.warning("webhook.labels: %s Nothing is posted for it until one is.", error)

    def _deliver(self) -> None:
        with self._transport:
            while not self._closed.is_set():
                if message := self._outbox.take(IDLE_S):
                    self._keep_posting(message)

    def _keep_posting(self, message: Message) -> None:
        retry_s = FIRST_RETRY_S
        while not self._closed.is_set():
            try:
                status = self._post(message)
            except Exception as error:  # Whatever it is, nobody is there to restart this thread.
                fault = _cause(error)
            else:
                fault = f"it answers {status} {httpx.codes.get_reason_phrase(status)}"
                if httpx.codes.is_success(status) or status in REFUSALS:
                    self._note(fault if status in REFUSALS else None)
                    self._outbox.settle(message, fault if status in REFUSALS else None)
                    return
            self._note(f"{fault}, so events wait")
            self._outbox.note_absence()
            self._closed.wait(retry_s)
            retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def _post(self, message: Message) -> int:
        response = self._transport.handle_request(_request(self._config, message))
        try:
            with suppress(httpx.HTTPError):  # The status has come, and that is all that matters.
                if int(response.headers.get("Content-Length", MAX_ANSWER_BYTES)) < MAX_ANSWER_BYTES:
                    list(response.iter_raw())
        finally:
            response.close()
        return response.status_code

    def _note(self, fault: str | None) -> None:
        """Say each thing once, since an outage may last for months."""
        notice = fault and f"{self._receiver} fails: {fault}"
        if notice and notice != self.notice:
            log.warning("Posting to %s fails: %s.", self._receiver, fault)
        elif self.notice and not notice:
            log.info("Posting to %s works again.", self._receiver)
        self.notice = notice


def _key(name: str, classes: Classes) -> str:
    """Of the class that a name in the config means now, after any change of name."""
    index = classes.follow(name)
    with suppress(InputError):
        index = classes.find(name) if index is None else index
    return name_key(name if index is None else classes.labels[index])


def _request(config: WebhookConfig, message: Message) -> httpx.Request:
    fields, url = json.loads(message.payload), httpx.URL(config.url.get_secret_value())
    headers = httpx.Headers(
        {"Content-Type": "application/json", "User-Agent": f"edge/{__version__}"}
    )
    body = message.payload.encode()
    if message.jpeg and config.picture == "body":
        headers.update({"Content-Type": "image/jpeg", "X-Edge-Event": message.payload})
        body = message.jpeg
    elif message.jpeg:
        body = json.dumps(fields | {"picture": base64.b64encode(message.jpeg).decode()}).encode()
    for name, value in config.headers.items():
        headers[name] = _header(value.get_secret_value(), fields)
    timeouts = {"timeout": httpx.Timeout(TIMEOUT_S).as_dict()}
    request = httpx.Request("POST", url, headers=headers, content=body, extensions=timeouts)
    if url.userinfo:
        request = next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
    return request


def _header(template: str, fields: dict[str, Any]) -> str:
    """Text that a header cannot hold is encoded as RFC 2047 says, which ntfy reads."""
    shown = fields | {
        "label": fields["label"] or fields.get("reason"),
        "confidence": f"{fields['confidence']:.0%}",
    }
    text = PLACEHOLDER.sub(lambda found: shown.get(found[1]) or "", template).strip()
    if text.isascii() and text.isprintable():
        return text
    return f"=?UTF-8?B?{base64.b64encode(text.encode()).decode()}?="


def _cause(error: Exception) -> str:
    """Never the error's own text, which may quote the address or a header."""
    if isinstance(error, httpx.TimeoutException):
        return "it does not answer"
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "its certificate is not trusted"
    if isinstance(error, httpx.ConnectError):
        return "it cannot be reached"
    return f"the connection failed ({type(error).__name__})"
