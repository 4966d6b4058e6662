"""A real RTSP camera on loopback: mediamtx, with ffmpeg publishing to it."""

import base64
import hashlib
import json
import signal
import subprocess
from pathlib import Path

from tests.support.servers import free_port, listening, program, wait_for

USER, PASSWORD = "cam", "s3cr@t#1%zq"
ENCODED_PASSWORD = "s3cr%40t%231%25zq"
PASSWORD_PIECES = ("s3cr", "t#1", "t%231", "1%zq", "25zq")  # none may appear in any output
TEST_CARD = "testsrc=size=160x120:rate=10"


class RtspCamera:
    """Serves `picture`, an ffmpeg filter graph, to a reader that knows the password."""

    def __init__(self, folder: Path, picture: str = TEST_CARD, encrypted: bool = False):
        self.port, self._tls_port = free_port(), encrypted and free_port()
        self._picture = picture
        self._config = folder / "mediamtx.yml"
        self._server = self._publisher = None
        # mediamtx allows a "%" only in a password that it is given as a hash.
        hashed = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        config = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "logLevel": "error",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": USER, "pass": f"sha256:{hashed}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"cam": {}},
        }
        if encrypted:
            request = "req -x509 -newkey rsa -nodes -subj /CN=a -keyout server.key -out server.crt"
            subprocess.run(
                [program("openssl"), *request.split()], cwd=folder, capture_output=True, check=True
            )
            config |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{self._tls_port}"}
        self._config.write_text(json.dumps(config))

    def url(self, password=PASSWORD):
        scheme = "rtsps" if self._tls_port else "rtsp"
        return f"{scheme}://{USER}:{password}@127.0.0.1:{self._tls_port or self.port}/cam"

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        """Bring back whatever is missing, and wake whatever is frozen."""
        if self._server is None:
            self._server = self._spawn([program("mediamtx"), self._config])
            wait_for(lambda: listening(self.port))
        self._server.send_signal(signal.SIGCONT)
        if self._publisher is None or self._publisher.poll() is not None:
            self._publisher = self._spawn([program("ffmpeg"), *self._publisher_arguments()])
        self._publisher.send_signal(signal.SIGCONT)

    def serve_until(self, condition, timeout_s=60):
        """Keep the stream up, since ffmpeg may give up on a server that was frozen."""
        return wait_for(lambda: self.start() or condition(), timeout_s)

    def freeze(self):
        """Sockets stay open and nothing comes, as when a camera hangs or a cable is pulled."""
        self._server.send_signal(signal.SIGSTOP)

    def freeze_publisher(self):
        """The server still answers, and has no frames to send."""
        self._publisher.send_signal(signal.SIGSTOP)

    def stop_publishing(self):
        """The server stays, as a recorder does when its camera restarts."""
        self._publisher = _kill(self._publisher)

    def kill(self):
        self._server = _kill(self._server)
        self.stop_publishing()

    def _publisher_arguments(self):
        encode = "-c:v libx264 -threads 1 -preset ultrafast -tune zerolatency -g 10"
        return [
            *("-nostdin", "-re", "-f", "lavfi", "-i", self._picture),
            *encode.split(),
            *("-pix_fmt", "yuv420p", "-f", "rtsp", "-rtsp_transport", "tcp"),
            f"rtsp://127.0.0.1:{self.port}/cam",
        ]

    def _spawn(self, command):
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, cwd=self._config.parent, stdout=quiet, stderr=quiet)


def _kill(process):
    if process is not None:
        process.kill()
        process.wait()
