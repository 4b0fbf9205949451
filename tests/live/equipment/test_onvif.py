"""What ipycam's server does not do: Media2, Digest logins, and heads that count in degrees."""

import re
import threading
from contextlib import ExitStack
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.request import parse_http_list, parse_keqv_list

import pytest
from live_rig import LOOPBACK, wait_for

from skyspeck.core.errors import InputError, LoginError
from skyspeck.core.geometry import Pose
from skyspeck.live.config.site_file import read_site
from skyspeck.live.equipment.head import try_head
from skyspeck.live.equipment.inspection import inspect
from skyspeck.live.equipment.steering import steered
from skyspeck.sources.certificates import Trust

ONVIF = "http://www.onvif.org"
DEGREES = f"{ONVIF}/ver10/tptz/PanTiltSpaces/SphericalPositionSpaceDegrees"
MILLIMETRES = f"{ONVIF}/ver10/tptz/ZoomSpaces/PositionSpaceMillimeter"
FAULT = (
    "<Fault><Code><Value>env:Sender</Value><Subcode><Value>ter:{}</Value></Subcode></Code>"
    "<Reason><Text>The action requested requires authorization.</Text></Reason></Fault>"
)


def size(width, height):
    return f"<Resolution><Width>{width}</Width><Height>{height}</Height></Resolution>"


def space(kind, uri, least, most):
    ends = f"<XRange><Min>{least}</Min><Max>{most}</Max></XRange>"
    return f"<{kind}Space><URI>{uri}</URI>{ends}</{kind}Space>"


def nodes(*spaces):
    supported = f"<SupportedPTZSpaces>{''.join(spaces)}</SupportedPTZSpaces>"
    return f"<PTZNode token='n'>{supported}</PTZNode>"


ANSWERS = {
    "ver10/device GetDeviceInformation": "<Manufacturer>Acme</Manufacturer><Model>Dome</Model>",
    "ver10/device GetServices": "".join(
        f"<Service><Namespace>{ONVIF}/{name}/wsdl</Namespace>"
        f"<XAddr>http://{LOOPBACK}:1/{name}</XAddr></Service>"
        for name in ("ver10/device", "ver10/media", "ver20/media", "ver20/ptz")
    ),
    "ver10/media GetProfiles": "".join(
        f"<Profiles token='{token}'><VideoEncoderConfiguration>{size(*wh)}"
        "</VideoEncoderConfiguration></Profiles>"
        for token, wh in (("main", (0, 0)), ("sub", (704, 576)))
    ),
    "ver20/media GetProfiles": "<Profiles token='main'><Configurations>"
    f"<VideoEncoder GovLength='250'><Encoding>H265</Encoding>{size(1920, 1080)}"
    "<RateControl><FrameRateLimit>25.000000</FrameRateLimit></RateControl></VideoEncoder>"
    "<PTZ><NodeToken>n</NodeToken></PTZ></Configurations></Profiles>",
    "ver10/media GetStreamUri": "<MediaUri><Uri>rtsp://camera/sub</Uri></MediaUri>",
    "ver20/media GetStreamUri": "<Uri>rtsp://camera/main</Uri>",
    "ver20/ptz GetNodes": nodes(
        space("AbsolutePanTiltPosition", DEGREES, 0, 360),
        space("AbsoluteZoomPosition", MILLIMETRES, 5, 50),
    ),
    "ver20/ptz GetStatus": f"<Position><PanTilt x='0.9' y='0.5' space='{DEGREES}'/>"
    f"<Zoom x='10' space='{MILLIMETRES}'/></Position>",
    "ver20/ptz AbsoluteMove": "<Done/>",
}


def has_digest(header):
    """By RFC 2617, for the password `right`."""
    said = parse_keqv_list(parse_http_list(header.removeprefix("Digest ")))
    login, request = (md5(x.encode()).hexdigest() for x in ("admin:r:right", f"POST:{said['uri']}"))
    proof = f"{login}:once:{said['nc']}:{said['cnonce']}:auth:{request}"
    return said["response"] == md5(proof.encode()).hexdigest()


@pytest.fixture
def device(cleanup):
    """It wants a Digest login. With `challenges` off it refuses every login, as Hikvision's do."""
    device = SimpleNamespace(answers=dict(ANSWERS), challenges=True, asked=[], refused=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"])).decode()
            operation, service = re.search(rf'<(\w+) xmlns="{ONVIF}/(.*?)/wsdl"', request).groups()
            status, body = 500, FAULT.format("ActionNotSupported")
            if (login := self.headers["Authorization"]) and has_digest(login):
                device.asked.append(request)
                if answer := device.answers.get(f"{service} {operation}"):
                    status, body = 200, f"<{operation}Response>{answer}</{operation}Response>"
            elif operation != "GetSystemDateAndTime":
                device.refused.append("wrong" if login or "Nonce" in request else "none")
                status, body = 401 if device.challenges else 400, FAULT.format("NotAuthorized")
            self.send_response_only(status)
            if status == 401:
                self.send_header("WWW-Authenticate", 'Digest realm="r", nonce="once", qop="auth"')
            self.end_headers()
            self.wfile.write(f"<Envelope><Body>{body}</Body></Envelope>".encode())

    server = cleanup(ThreadingHTTPServer((LOOPBACK, 0), Handler))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    cleanup(ExitStack()).callback(server.shutdown)
    device.place = f"{LOOPBACK}:{server.server_port}"
    device.inspect = lambda password: inspect(f"http://{device.place}", "admin", password, Trust())
    return device


@pytest.fixture
def dome(device):
    ptz = {"url": f"http://admin:right@{device.place}", "tilt_range": [-15, 90], "zoom": 10}
    ptz |= {"follow": True, "home": [100, 0]}
    placed = {"latitude": 51.5, "longitude": 0, "heading": 100, "field_of_view": 40}
    return {"source": f"rtsp://{LOOPBACK}:9"} | placed | {f"ptz.{k}": x for k, x in ptz.items()}


def test_an_h265_stream_is_found_by_media2_with_one_digest_challenge(device):
    model, (channel,), _ = device.inspect("right")
    assert (model, channel.url) == ("Acme Dome", f"rtsp://{LOOPBACK}/main")
    assert (channel.size_wh, channel.head_profile) == ((1920, 1080), "main")
    assert "key frames are 10 s apart" in channel.warnings[0]
    assert device.refused == ["none"]


def test_the_first_media_service_serves_where_the_second_fails(device):
    del device.answers["ver20/media GetProfiles"]
    assert device.inspect("right").channels[0].url == f"rtsp://{LOOPBACK}/sub"


@pytest.mark.parametrize("challenges", [True, False])
def test_a_refused_login_is_known_and_costs_one_failure(device, challenges):
    device.challenges = challenges
    with pytest.raises(LoginError, match="refuses the user name or password"):
        device.inspect("wrong")
    assert device.refused == ["none", "wrong"]


@pytest.mark.parametrize("answer", ["<unclosed>", "<!DOCTYPE a>"])
def test_an_answer_that_is_no_soap_is_named(device, answer):
    device.answers["ver10/device GetDeviceInformation"] = answer
    with pytest.raises(InputError, match="GetDeviceInformation is not ONVIF"):
        device.inspect("right")


@pytest.mark.parametrize(
    ("pans", "heading", "pan"), [([-180, 180], 100.9, 330), ([180, -180], 99.1, 30)]
)
def test_a_head_that_counts_in_degrees_is_read_and_pointed_in_them(
    device, dome, site_file, pans, heading, pan
):
    (camera,) = read_site(site_file(dome | {"ptz.pan_range": pans})).camera
    assert f"heading {heading}°, tilt 0.5° and a view of 20.6°" in try_head(camera)
    with steered(camera) as steering:
        steering.read()
        steering.move_to(camera.mount.setting_for(Pose(70, 20, 40)))
    x, y, zoom = map(float, re.findall(r' [xy]="(.*?)"', device.asked[-1]))
    assert (x, y, zoom) == pytest.approx((pan, 20, 5), abs=0.01)
    assert re.findall(r'space="(.*?)"', device.asked[-1]) == [DEGREES, MILLIMETRES]


def test_a_space_of_unknown_range_gives_no_bearing(device, dome, site_file):
    device.answers["ver20/ptz GetStatus"] = (
        "<Position><PanTilt x='1' y='1' space='own'/></Position>"
    )
    with pytest.raises(InputError, match="no known range"):
        try_head(read_site(site_file(dome)).camera[0])


def test_a_head_without_absolute_move_is_read_but_cannot_follow(
    device, dome, site_file, skyspeck_command, supervisor_of
):
    device.answers["ver20/ptz GetNodes"] = nodes(space("ContinuousPanTiltVelocity", "v", -1, 1))
    device.answers["ver20/ptz GetStatus"] = "<Position><PanTilt x='0.5' y='0'/></Position>"
    said = skyspeck_command("watch", "--test", site_file(dome)).stderr
    assert "FAILED  head of North: it cannot turn to a given position" in said
    supervisor = supervisor_of(dome)
    wait_for(lambda: any("head follows nothing" in x for x in supervisor.problems()))
    wait_for(lambda: sum("GetStatus" in request for request in device.asked) > 3)
    assert not any("AbsoluteMove" in request for request in device.asked)
