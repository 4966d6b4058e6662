"""A real mosquitto on loopback, and a client that watches it."""

import getpass
import json
import signal
import subprocess
from pathlib import Path

from paho.mqtt.client import Client, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from edge.config.mqtt import MqttConfig
from tests.support.servers import free_port, listening, program, wait_for

HOST = "127.0.0.1"


class Broker:
    """`with Broker(folder) as broker:` runs one. `settings` are more lines of mosquitto.conf."""

    def __init__(self, folder, *settings):
        self.port = free_port()
        self._file = Path(folder) / "mosquitto.conf"
        self._process = None
        lines = [
            f"user {getpass.getuser()}",  # as root, it would switch to one who cannot read `folder`
            f"listener {self.port} {HOST}",
            "allow_anonymous true",
            "max_queued_messages 100000",
            "set_tcp_nodelay true",
            f"persistence_location {folder}/",
            *settings,
        ]
        self._file.write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        with self._file.with_suffix(".log").open("a") as log:
            self._process = subprocess.Popen([program("mosquitto"), "-c", self._file], stderr=log)
        wait_for(lambda: listening(self.port) or self._process.poll() is not None)
        assert self._process.poll() is None, self.log

    def stop(self, how=signal.SIGTERM):
        self._process.send_signal(how)
        self._process.wait()

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    @property
    def log(self):
        return self._file.with_suffix(".log").read_text()

    def config(self, **keys):
        """A device's `mqtt` section for this broker."""
        return MqttConfig(**{"host": HOST, "port": self.port, "device": "shed", **keys})


class Watcher:
    """Keeps every message under `topic`. With a `name`, the broker queues them while it is away."""

    def __init__(self, broker, topic="#", name="", login=None):
        self.messages = []
        self._client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not name)
        self._client.reconnect_delay_set(1, 1)
        if login:
            self._client.username_pw_set(*login)
        subscribed = []
        self._client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self._client.on_subscribe = lambda *_: subscribed.append(True)
        self._client.on_message = lambda _client, _data, message: self.messages.append(message)
        self._client.connect(HOST, broker.port)
        self._client.loop_start()
        wait_for(lambda: subscribed)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish()

    def sync(self, topic="sync"):
        """Return once everything that the broker took before now has arrived."""
        seen = len(self.texts(topic))
        self.publish(topic, "now")
        wait_for(lambda: len(self.texts(topic)) > seen)

    def texts(self, topic):
        matching = (each for each in list(self.messages) if topic_matches_sub(topic, each.topic))
        return [message.payload.decode(errors="replace") for message in matching]

    def objects(self, topic):
        return [json.loads(text) for text in self.texts(topic)]

    def wait_until(self, topic, text):
        wait_for(lambda: self.texts(topic)[-1:] == [text])


def retained(broker, topic="#"):
    """What a client that subscribes now is given, by topic."""
    with Watcher(broker) as watcher:
        watcher.sync()
    kept = (each for each in watcher.messages if each.retain)
    return {
        each.topic: each.payload.decode(errors="replace")
        for each in kept
        if topic_matches_sub(topic, each.topic)
    }


def password_file(folder, username, password):
    path = Path(folder) / "passwords"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", path, username, password], check=True)
    return path


def certificate(folder, name, issuer=None, address=HOST):
    """Write NAME.crt and NAME.key: an authority's, or ones that the authority `issuer` signs."""
    command = [program("openssl"), "req", "-x509", "-nodes", "-subj", f"/CN={name}"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
    if issuer:
        command += ["-CA", f"{issuer}.crt", "-CAkey", f"{issuer}.key"]
        command += ["-addext", f"subjectAltName=IP:{address}"]
        command += ["-addext", "basicConstraints=CA:FALSE"]
    else:
        command += ["-addext", "keyUsage=critical,keyCertSign"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return Path(folder) / f"{name}.crt"
