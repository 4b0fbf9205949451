import threading
import time
from contextlib import ExitStack
from datetime import datetime, timedelta
from http.server import ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from live_rig import LOOPBACK

from skyspeck.live.config.site_file import read_site
from skyspeck.live.outlets import outlets_of
from skyspeck.outputs.publishers.events import new_event


@pytest.fixture
def onvif_camera(cleanup, monkeypatch, tmp_path):
    """Starts ipycam's ONVIF server, an independent one, without its streams and its discovery.

    `answers` replaces the body of an answer by its action's name, and `asked` has each request.
    """
    ipycam = pytest.importorskip("ipycam", reason="needs ipycam: pip install --no-deps ipycam")
    monkeypatch.chdir(tmp_path)  # It looks for presets there.

    def start(password="p@ss/w#rd", clock_ahead_s=0, tls=None, **settings):
        config = ipycam.CameraConfig(
            local_ip=LOOPBACK, username="admin", password=password, **settings
        )
        head = ipycam.PTZController()
        cleanup(ExitStack()).callback(head.stop)
        service = ipycam.ONVIFService(config, head)
        camera = SimpleNamespace(config=config, onvif=service, head=head, answers={}, asked=[])
        verify, handle = service.verify_usernametoken, service.handle_action

        def answer(action, body):
            camera.asked.append(body)
            own = (x for name, x in camera.answers.items() if f"<{name} " in body)
            return service._wrap_envelope(x) if (x := next(own, None)) else handle(action, body)

        # The specification has a camera tell anyone its time, which ipycam does not.
        service.verify_usernametoken = lambda body: (
            verify(body) or ("GetSystemDateAndTime" in body and "Nonce" not in body)
        )
        service.handle_action = answer
        # Its PTZ answers use a prefix that they do not declare, and so are not XML.
        declared = 'xmlns:ptz="http://www.onvif.org/ver20/ptz/wsdl" xmlns:tds='
        service._templates["envelope"] = service._templates["envelope"].replace(
            "xmlns:tds=", declared
        )
        if clock_ahead_s:

            class WrongClock(datetime):
                @classmethod
                def now(cls, tz=None):
                    return datetime.now(tz) + timedelta(seconds=clock_ahead_s)

            clock = SimpleNamespace(gmtime=lambda: time.gmtime(time.time() + clock_ahead_s))
            monkeypatch.setattr(ipycam.onvif, "datetime", WrongClock)
            monkeypatch.setattr(ipycam.onvif, "time", clock)
        handler = type("Handler", (ipycam.IPCameraHTTPHandler,), {"camera": camera})
        server = cleanup(ThreadingHTTPServer((LOOPBACK, 0), handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        cleanup(ExitStack()).callback(server.shutdown)
        config.onvif_port = server.server_port
        camera.address = f"{LOOPBACK}:{server.server_port}"
        return camera

    return start


@pytest.fixture
def incident():
    """Makes an open incident that stays up to date, by default with a position."""

    def make(name="20270115T080000Z-0123456789ab", **more):
        at = {"latitude": 51.501, "longitude": -0.249, "altitude": 80.0, "error": 4.0}
        return new_event("incident_update", "North", "north", time.time() + 3600) | {
            "incident": name,
            "cameras": ["North", "South"],
            "label": "drone",
            "certainty": "identified",
            "position": at | {"speed": 10.0, "course": 30.0, "climb": 1.0},
            "bearings": [{"camera": "North", "azimuth": 31.9, "elevation": 20.5}],
            **more,
        }

    return make


@pytest.fixture
def publisher_for(site_file, cleanup):
    """That of the one outlet in `settings`, whose `cameras` and `incidents` a test may set."""

    def make(settings, names=("North",)):
        cameras = (
            {"name": name, "source": "rtsp://127.0.0.1", "latitude": 51.5 + n, "longitude": -0.25}
            for n, name in enumerate(names)
        )
        site = read_site(site_file(*cameras, more=settings))
        *_, outlet = outlets_of(site, lambda _: None, lambda: publisher.cameras)
        publisher = cleanup(outlet.publisher)
        publisher.cameras, publisher.incidents = {}, []
        publisher.live_incidents = lambda: publisher.incidents
        return publisher

    return make


@pytest.fixture
def hovering(write_video, tmp_path, noise):
    """A spot that stands in the middle of the picture."""
    pictures = 50 + noise(25, 64, 80) // 32
    pictures[:, 30:34, 38:42] += 150
    return {"source": write_video(tmp_path / "hover.mp4", pictures, "libx264"), "loop": True}
