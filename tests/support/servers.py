"""What every real test server needs: its program, a free loopback port, and patience."""

import os
import shutil
import socket
import sys
import time

import pytest


def program(name):
    """The path of an installed program. Its absence skips the test, unless it is required."""
    path = shutil.which(name, path=f"{os.environ['PATH']}:{sys.prefix}/servers/bin:/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(
            f"{name} is not installed"
        )
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, timeout_s=60):
    """The first true value of `condition()`. The limit only ends a test that would hang."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout_s} s"
        time.sleep(0.02)
    return value
