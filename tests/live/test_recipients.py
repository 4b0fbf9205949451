"""What each address of a URL gets when its service fails, against servers on this machine."""

import email
import ssl
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink
from live_rig import LOOPBACK, free_port, wait_for

from skyspeck.outputs.publishers import notify
from skyspeck.outputs.publishers.events import DeliveryError
from skyspeck.outputs.publishers.notify import Message, Recipient

PICTURED = Message("Drone", "words", b"picture")


@pytest.fixture
def server():
    """It gives `answers` by mailbox, or under `picture`. `taken` has each mailbox and picture."""

    class Server:
        def __init__(self):
            self.answers, self.taken = {}, []

        async def handle_RCPT(self, _server, _session, envelope, address, _options):  # noqa: N802
            envelope.rcpt_tos.append(mailbox := address.partition("@")[0])
            return self.answers.get(mailbox, "250 OK")

        async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
            parts = email.message_from_bytes(envelope.content).walk()
            has_picture = any(part.get_filename() for part in parts)
            if has_picture and "picture" in self.answers:
                return self.answers["picture"]
            self.taken += [(mailbox, has_picture) for mailbox in envelope.rcpt_tos]
            return "250 OK"

    controller = Controller(server := Server(), LOOPBACK, port := free_port(), ready_timeout=120)
    server.url = f"mailto://{LOOPBACK}:{port}?from=site@example.org&to=ann@example.org"
    controller.start()
    yield server
    controller.stop()


def test_a_refused_address_costs_the_others_nothing_and_is_named(server, supervisor_of, spot_clip):
    server.answers["bob"] = "550 No such user"
    more = f"notify.url = '{server.url},bob@example.org&cc=cy@example.org'"
    supervisor = supervisor_of({"source": spot_clip()}, more=more)
    expected = "notify: address 2 of its 3 fails: it answered 550; 0 waiting"
    wait_for(lambda: expected in supervisor.problems())
    assert server.taken == [("ann", True), ("cy", True)]


@pytest.mark.parametrize(("mended_at_s", "later"), [(200, [("bob", True)]), (2000, [])])
def test_an_address_that_was_left_out_is_tried_alone_for_a_while(
    server, monkeypatch, mended_at_s, later
):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(notify, "time", clock)
    server.answers["bob"] = "451 Greylisted"
    recipient = Recipient(f"{server.url},bob@example.org")
    recipient.send(PICTURED)
    for clock.now in range(0, 3600, 10):
        if clock.now == mended_at_s:
            server.answers.clear()
        recipient.keep_up()
    assert server.taken == [("ann", True), *later]
    assert bool(recipient.warning) != bool(later)


def test_a_mail_server_that_is_busy_is_waited_for_before_the_picture_is_given_up(server):
    server.answers["picture"] = "451 Try again later"
    recipient = Recipient(server.url)
    for _ in range(notify.PICTURE_WAITS):
        with pytest.raises(DeliveryError, match="451"):
            recipient.send(PICTURED)
    assert server.taken == []
    assert (recipient.send(PICTURED), server.taken) == (False, [("ann", False)])


@pytest.mark.parametrize("status", [413, 500, "reset", 429])
def test_words_go_alone_unless_the_service_asks_for_a_pause(hook, status):
    def answer(body):
        if body["attachments"] and status == "reset":
            raise ConnectionResetError
        return status if body["attachments"] else 200

    requests = hook(port := free_port(), answer)
    recipient = Recipient(f"json://{LOOPBACK}:{port}")
    if status == 429:
        with pytest.raises(DeliveryError, match="429"):
            recipient.send(PICTURED)
    else:
        assert not recipient.send(PICTURED)
    words = [body["message"] for body, _, answered in requests if answered == 200]
    assert words == ["words"] * (status != 429)


def test_a_topic_that_never_answers_does_not_shut_out_the_next(hook):
    def answer(body):
        if body["topic"] == first_asked.setdefault("topic", body["topic"]):
            raise ConnectionResetError
        return 200

    first_asked, requests = {}, hook(port := free_port(), answer)
    recipient = Recipient(f"ntfy://{LOOPBACK}:{port}/one/two?mode=private")
    with pytest.raises(DeliveryError, match="cannot be reached"):
        recipient.send(Message("Drone", "words"))
    recipient.send(Message("Drone", "words"))
    assert [body["message"] for body, *_ in requests] == ["words"]
    assert recipient.warning == "address 1 of its 2 fails: it cannot be reached"


@pytest.mark.parametrize("scheme", ["mailtos", "jsons"])
def test_an_authority_that_was_made_the_plain_way_is_believed_once_it_is_named(
    scheme, program, cleanup, tmp_path, monkeypatch
):
    make = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj"]
    signed = f"-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:{LOOPBACK}"
    for rest in ("/CN=ca -out ca.pem -keyout ca.key", f"/CN=x {signed} -out x.pem -keyout x.key"):
        subprocess.run([*make, *rest.split()], check=True, cwd=tmp_path, capture_output=True)
    tls, port = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), free_port()
    tls.load_cert_chain(tmp_path / "x.pem", tmp_path / "x.key")

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response_only(200)
            self.end_headers()

    stops = cleanup(ExitStack())
    if scheme == "mailtos":
        mail = Controller(Sink(), LOOPBACK, port, ready_timeout=120, tls_context=tls)
        mail.start()
        stops.callback(mail.stop)
    else:
        web = stops.enter_context(HTTPServer((LOOPBACK, port), Receiver))
        web.socket = tls.wrap_socket(web.socket, server_side=True)
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        stops.callback(web.shutdown)
    recipient = Recipient(f"{scheme}://{LOOPBACK}:{port}?from=site@example.org&to=ann@example.org")
    with pytest.raises(DeliveryError, match="certificate is not trusted"):
        recipient.send(Message("Drone", "words"))
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.setenv(variable, str(tmp_path / "ca.pem"))
    assert recipient.send(Message("Drone", "words"))
