"""Clients that connect to the test's own console, and then say nothing or nonsense."""

import resource
import select
import socket
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from live_rig import LOOPBACK, Watch, wait_for

from skyspeck.cli.messages import MOST_REPEATS
from skyspeck.live.console import listener

CAMERA, TOKEN = {"source": "/dev/video99"}, "a token of some length"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def connect(cleanup):
    return lambda url: cleanup(socket.create_connection((LOOPBACK, urlsplit(url).port), 30))


def closed(clients):
    """Of clients to which nothing is sent but the end."""
    poll = select.poll()
    for client in clients:
        poll.register(client, select.POLLIN)
    return len(poll.poll(0))


def test_more_idle_connections_than_descriptors_stop_nothing(
    site_file, flyby, connect, cleanup, tmp_path
):
    site = site_file({"source": flyby(), "loop": True}, more=f"[console]\ntoken = '{TOKEN}'")
    watch = cleanup(Watch(tmp_path, site))
    psutil.Process(watch.process.pid).rlimit(resource.RLIMIT_NOFILE, (300, 300))
    clients = [connect(watch.url) for _ in range(350)]
    wait_for(lambda: closed(clients) >= len(clients) - listener.MOST_CONNECTIONS)
    alert = wait_for(lambda: watch.events("alert"))[0]
    assert httpx.get(f"{watch.url}api/alerts/{alert['id']}", headers=BEARER).status_code == 200
    assert not watch.events("camera_offline")

    for _ in range(5 * MOST_REPEATS):
        (client := connect(watch.url)).sendall(b"no request\r\n\r\n")
        assert b"400" in client.recv(99)
    log = watch.log.read_text()
    assert 0 < log.count("Invalid HTTP request") <= 2 * MOST_REPEATS
    assert "Too many open files" not in log


def test_only_a_signed_in_client_keeps_its_connection(supervisor_of, connect, monkeypatch):
    monkeypatch.setattr(listener, "LONGEST_IDLE_S", 1.0)
    monkeypatch.setattr(listener, "MOST_CONNECTIONS", 6)
    supervisor = supervisor_of(CAMERA, console=f"token = '{TOKEN}'", running=False)
    with supervisor.web.stream("GET", "api/status/stream", headers=BEARER) as reply:
        clients = [connect(supervisor.url) for _ in range(12)]
        head = b"POST /api/sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
        clients[-1].sendall(head)
        clients[-2].sendall(head + b"\r\n{")
        wait_for(lambda: closed(clients) == len(clients))
        supervisor.store.record(None, "armed")
        news = f'"revision": {supervisor.store.revision}'
        assert any(news in line for line in reply.iter_lines())
