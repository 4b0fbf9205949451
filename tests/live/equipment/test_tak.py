import io
import socket
import ssl
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from live_rig import LOOPBACK, wait_for

from skyspeck.core.errors import InputError
from skyspeck.outputs.publishers import present, tak
from skyspeck.outputs.publishers.events import DeliveryError, utc_text

SETTINGS = """<?xml version='1.0' encoding='ASCII' standalone='yes'?>
<preferences>
  <preference version="1" name="cot_streams">
    <entry key="connectString0" class="class java.lang.String">127.0.0.1:{port}:ssl</entry>
  </preference>
  <preference version="1" name="com.atakmap.app_preferences">
    <entry key="caLocation">/storage/emulated/0/atak/cert/trust.p12</entry>
    <entry key="caPassword">atakatak</entry>
    {client}
  </preference>
</preferences>"""
CLIENT = """<entry key="certificateLocation">cert/Client.p12</entry>
    <entry key="clientPassword">secret</entry>"""


@pytest.fixture
def server(program, cleanup, tmp_path):
    """Demands a client's certificate. The .p12 files have the old ciphers, as TAK Server's do."""
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    signed = f"{new} -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    for command in (
        f"{new} -subj /CN=authority -keyout ca.key -out ca.pem",
        f"{signed} -subj /CN=takserver -keyout server.key -out server.pem",
        f"{signed} -subj /CN=client -keyout client.key -out client.pem",
        "pkcs12 -legacy -export -in client.pem -inkey client.key -certfile ca.pem"
        " -passout pass:secret -out Client.p12",
        "pkcs12 -legacy -export -in ca.pem -nokeys -passout pass:atakatak -out trust.p12",
    ):
        arguments = program("openssl"), *command.split()
        subprocess.run(arguments, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.pem")
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    listener = cleanup(socket.create_server((LOOPBACK, 0)))
    listener.settimeout(60)

    def serve():
        connection = cleanup(context.wrap_socket(listener.accept()[0], server_side=True))
        return connection.recv(9000)

    pool = cleanup(ThreadPoolExecutor(1))
    return listener.getsockname()[1], lambda: pool.submit(serve)


def write_package(folder, port, client=CLIENT, is_nested=False):
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as package:
        package.writestr("5c2b/server.pref", SETTINGS.format(port=port, client=client))
        for name in ("trust.p12", "Client.p12"):
            package.write(folder / name, f"5c2b/{name}")
    if is_nested:
        with zipfile.ZipFile(folder / "server.zip", "w") as outer:
            outer.writestr("80b8/inner.zip", inner.getvalue())
    else:
        (folder / "server.zip").write_bytes(inner.getvalue())


@pytest.mark.parametrize("form", ["files", "package", "nested package"])
def test_what_a_server_hands_out_is_taken_as_it_comes(form, server, publisher_for, event, tmp_path):
    port, serve = server
    write_package(tmp_path, port, is_nested=form == "nested package")
    settings = "package = 'server.zip'"
    if form == "files":
        settings = f"url = 'ssl://{LOOPBACK}:{port}'\nca = 'trust.p12'\n"
        settings += "certificate = 'Client.p12'\nkey_password = 'secret'"
    publisher, heard = publisher_for(f"[tak]\nserver_name = 'takserver'\n{settings}"), serve()
    publisher.send_test(event("test"))
    assert b"TEST of Skyspeck" in heard.result()


def test_faults_in_certificates_are_named(server, publisher_for, event, tmp_path, monkeypatch):
    port, serve = server
    url = f"[tak]\nurl = 'tls://{LOOPBACK}:{port}'\nca = 'trust.p12'\n"
    write_package(tmp_path, port, client="")
    for settings, complaint in (
        (f"{url}certificate = 'Client.p12'", "key_password is not its password"),
        (f"{url}certificate = 'trust.p12'", "holds no key"),
        ("[tak]\npackage = 'server.zip'", "one for enrolment"),
        ("[tak]\npackage = 'ca.pem'", "cannot be read as a TAK data package"),
        ("[tak]\nttl = 2", "give it, or the server's data package"),
    ):
        with pytest.raises(InputError, match=complaint):
            publisher_for(settings)

    serve()
    with pytest.raises(DeliveryError, match="give the name that it bears as server_name"):
        publisher_for(url).send_test(event("test"))
    serve()
    monkeypatch.setattr("skyspeck.outputs.publishers.tak.REFUSAL_WITHIN_S", 60)
    with pytest.raises((DeliveryError, OSError)):  # The server wants a certificate.
        publisher_for(f"{url}server_name = 'takserver'").send_test(event("test"))


def test_multicast_has_its_interface_and_ttl(publisher_for):
    """The options are read from a socket that points at loopback, so nothing is multicast."""
    settings = f"[tak]\nurl = 'udp://{LOOPBACK}:9'\nttl = 4\ninterface = "
    publisher = publisher_for(f"{settings}'{socket.if_indextoname(1)}'")
    publisher.keep_up()
    option = publisher._socket.getsockopt
    assert option(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL) == 4
    assert socket.inet_ntoa(option(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, 4)) == LOOPBACK
    with pytest.raises(InputError, match="a network card that has one; there are"):
        publisher_for(f"{settings}'nosuch0'")


def test_an_incident_with_a_position_is_an_air_track(publisher_for, incident, cleanup):
    receiver = cleanup(socket.socket(type=socket.SOCK_DGRAM))
    receiver.bind((LOOPBACK, 0))
    receiver.settimeout(60)
    publisher = publisher_for(f"[tak]\nurl = 'udp://{LOOPBACK}:{receiver.getsockname()[1]}'")
    publisher.incidents = [incident("bearing only", position=None), incident()]
    publisher.keep_up()
    track = ElementTree.fromstring(receiver.recv(9000))
    assert track.get("type") == "a-u-A-M-H-Q" and track.get("stale") > track.get("time")
    point = {"lat": "51.5010000", "lon": "-0.2490000", "hae": "80.0", "ce": "4.0", "le": "4.0"}
    assert track.find("point").attrib == point
    assert track.find("detail/track").attrib == {"course": "30.0", "speed": "10.0"}

    publisher.incidents = [incident(label="bird", certainty=None)]
    wait_for(lambda: publisher.keep_up() or not publisher._tracks)
    last = ElementTree.fromstring(receiver.recv(9000))
    assert (last.get("uid"), last.get("stale")) == (track.get("uid"), last.get("time"))


def test_a_wedge_follows_its_drone_and_goes_with_it(
    publisher_for, incident, event, cleanup, monkeypatch
):
    clock = SimpleNamespace(now=1.8e9, time=lambda: clock.now, monotonic=lambda: clock.now)
    for module in tak, present:
        monkeypatch.setattr(module, "time", clock)
    server = cleanup(socket.create_server((LOOPBACK, 0)))
    url = f"tcp://{LOOPBACK}:{server.getsockname()[1]}"
    publisher = publisher_for(f"[tak]\nurl = '{url}'\nwedge_length = 800")
    publisher.send(alert := event(azimuth=233.0))
    for azimuth in 214.0, *[None] * 7, 194.0:
        clock.now += 1
        bearings = [{"camera": "North", "azimuth": azimuth, "elevation": 5.0}] * bool(azimuth)
        news = {"alerts": [alert["id"]], "bearings": bearings, "position": None}
        publisher.incidents = [incident(time=utc_text(clock.now), **news)]
        publisher.keep_up()
    publisher.send(event("track_end", when=clock.now, alert=alert["id"], azimuth=194.0))
    publisher.close()

    with server.accept()[0] as connection, connection.makefile("rb") as stream:
        markers = ElementTree.fromstring(b"<all>%b</all>" % stream.read())
    wedges = [x.find("detail/sensor").attrib for x in markers]
    assert [(x["azimuth"], x["range"], "hideFov" in x) for x in wedges] == [
        ("233.0", "800", False),
        ("214.0", "800", False),
        ("214.0", "0", False),
        ("194.0", "800", False),
        ("194.0", "0", True),
    ]
