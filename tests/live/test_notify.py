"""Messages to people, against a mail server and an HTTP server on this machine."""

import base64
import email
import email.policy
import io
import logging
from types import SimpleNamespace

import pytest
from aiosmtpd.controller import Controller
from live_rig import LOOPBACK, free_port, wait_for

from skyspeck.core.errors import InputError
from skyspeck.live.config.site_file import read_site
from skyspeck.live.notifying import notifier
from skyspeck.live.notifying.notifier import notifiers_of
from skyspeck.live.notifying.troubles import Trouble
from skyspeck.live.storage.alert_folder import AlertFolder

NOON = 1_800_014_400  # A Friday, in UTC.
NORTH = {"source": f"rtsp://{LOOPBACK}:1", "latitude": 51.5, "longitude": -0.25}
NORTH |= {"heading": 0, "field_of_view": 40}
FIELD = "[[51.5, -0.251], [51.502, -0.251], [51.502, -0.249], [51.5, -0.249]]"


def at(latitude, error=5):
    flight = {"height": 35, "speed": 8, "course": 270, "error": error}
    return {"latitude": latitude, "longitude": -0.25, "altitude": None} | flight


@pytest.fixture
def logged(caplog):
    """All that reaches the root logger. `caplog` also hears loggers that pass nothing on."""
    caplog.set_level(logging.INFO)
    logging.root.addHandler(handler := logging.StreamHandler(io.StringIO()))
    yield handler.stream.getvalue
    logging.root.removeHandler(handler)


@pytest.fixture
def inbox():
    """A mail server, with its `mails` and its Apprise `url`."""

    class Inbox:
        mails = []  # noqa: RUF012

        async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
            self.mails.append(
                email.message_from_bytes(envelope.content, policy=email.policy.default)
            )
            return "250 OK"

    server = Controller(inbox := Inbox(), LOOPBACK, port := free_port(), ready_timeout=120)
    inbox.url = f"mailto://{LOOPBACK}:{port}?from=site@example.org&to=guard@example.org"
    server.start()
    yield inbox
    server.stop()


@pytest.fixture
def phone(hook):
    """Takes Apprise's JSON at its `url`, and answers with what `answer` gives."""
    phone = SimpleNamespace(answer=lambda _: 200, url=f"json://{LOOPBACK}:{(port := free_port())}")
    requests = hook(port, lambda body: phone.answer(body))
    phone.messages = lambda: [body for body, _, status in requests if status == 200]
    phone.titles = lambda: [message["title"] for message in phone.messages()]
    return phone


@pytest.fixture
def night(site_file, store, event, phone, monkeypatch):
    """One rule on a clock of our own, which `passes` moves."""
    night = SimpleNamespace(now=NOON, troubles=[])
    clock = SimpleNamespace(time=lambda: night.now, monotonic=lambda: night.now)
    monkeypatch.setattr(notifier, "time", clock)

    def start(rule=""):
        more = f"timezone = 'UTC'\n[[notify]]\nurl = '{phone.url}'\n{rule}"
        site = read_site(site_file(NORTH, NORTH | {"name": "South"}, more=more))
        (night.outlet,) = notifiers_of(site, store, lambda: night.troubles)
        night.outlet.publisher.resume([])

    def happens(kind="alert", certainty="possible", **more):
        store.append(made := event(kind, when=night.now, certainty=certainty, **more))
        if night.outlet.form_of(made):
            night.outlet.publisher.send(made)
        return made["id"]

    def passes(seconds):
        night.outlet.publisher.keep_up()
        night.now += seconds
        night.outlet.publisher.keep_up()
        return phone.titles()

    night.start, night.happens, night.passes = start, happens, passes
    return night


def test_a_mail_has_the_snapshot_the_place_and_a_link_and_names_stay_text(
    supervisor_of, spot_clip, inbox
):
    name = "<b>Gate</b> & *yard*"
    camera = {"source": spot_clip(), "name": name, "heading": 90, "field_of_view": 40}
    more = f"""name = 'Flugplatz Zürich'
        console_url = 'https://console.example'
        notify.url = ['{inbox.url}', '{inbox.url}&format=html']"""
    supervisor = supervisor_of(camera, more=more)
    wait_for(lambda: len(inbox.mails) == 2)
    (alert,) = supervisor.events("alert")
    for mail in inbox.mails:
        text = mail.get_body(["plain"]).get_content()
        assert mail["Subject"] == "Drone at Flugplatz Zürich"
        assert f"east of {name} (bearing 8" in text
        assert f"https://console.example/#incident={alert['incident']}" in text
        (picture,) = mail.iter_attachments()
        assert picture.get_content() == supervisor.archive.snapshot_of(alert["id"])
    (page,) = filter(None, (mail.get_body(["html"]) for mail in inbox.mails))
    assert "&lt;b&gt;Gate" in page.get_content() and "<b>" not in page.get_content()


def test_one_drone_on_two_cameras_is_one_message_with_its_position(night, phone):
    night.start()
    first = night.happens()
    second = night.happens(camera="South", camera_id="south")
    assert night.passes(1) == []
    night.happens("incident_end", incident=second, merged_into=first)
    night.happens("incident_update", incident=first, position=at(51.501))
    night.passes(3)
    night.happens("incident_update", incident=first, position=at(51.501))
    assert night.passes(600) == ["Possible drone"]
    assert phone.messages()[0]["message"].splitlines() == [
        "Possible drone seen by North and South at 12:00:00 UTC on 15 January.",
        "It was last 111 m north of North, 35 m up, flying west at 8 m/s.",
        "Position: 51.50100, -0.25000, ± 5 m.",
        f"http://127.0.0.1:8470/#incident={first}",
    ]


@pytest.mark.parametrize(
    ("rule", "news", "is_told"),
    [
        ("certainty = 'identified'", {}, False),
        ("certainty = 'identified'", {"certainty": "identified"}, True),
        ("", {"certainty": None, "label": "bird"}, False),
        ("", {"flight": "Survey"}, False),
        ("", {"call_sign": "SWR12"}, False),
        ("", {"call_sign": "SWR12", "certainty": "identified"}, True),
        ("", {"closer_look": "bird"}, False),
        ("cameras = 'South'", {}, False),
        ("cameras = 'South'", {"cameras": ["North", "South"]}, True),
        ("hours = '18:00-06:00'", {}, False),
        ("hours = 'fri 11:00-13:00'", {}, True),
        (f"area = {FIELD}", {"position": at(51.501)}, True),
        (f"area = {FIELD}", {"position": at(51.503)}, False),
        (f"area = {FIELD}", {"position": at(51.503, error=150)}, True),
        (f"area = {FIELD}", {"position": None}, True),
        ("about = 'cameras'", {}, False),
    ],
)
def test_rules_say_who_hears_what(night, rule, news, is_told):
    night.start(rule)
    night.happens("alert_update", alert=(alert := night.happens()), **news)
    night.happens("incident_update", incident=alert, gaps=0, **news)
    assert len(night.passes(10)) == is_told


def test_a_drone_is_told_of_when_it_enters_the_area(night):
    night.start(f"area = {FIELD}")
    incident, counts = night.happens(), []
    for position in (at(51.504), None, at(51.501), at(51.5005)):
        night.happens("incident_update", incident=incident, position=position)
        counts.append(len(night.passes(100)))
    assert counts == [0, 0, 1, 1]


@pytest.mark.parametrize("first", ["possible", "identified"])
@pytest.mark.parametrize("second", ["possible", "identified"])
def test_a_second_drone_does_not_wait_behind_the_first(night, first, second):
    night.start()
    night.happens(certainty=first)
    assert len(night.passes(4)) == 1
    night.happens(certainty=second)
    assert len(night.passes(5)) == 2


def test_a_storm_soon_brings_one_message_a_minute_and_holds_up_no_identified_drone(night):
    night.start()
    for _ in range(305):
        night.happens()
        night.passes(2)
    assert len(night.passes(0)) == 3 + 10
    night.happens(certainty="identified")
    assert night.passes(5)[-1].startswith("Drone, and")


def test_a_drone_that_keeps_coming_back_is_told_once_a_minute(night):
    night.start()
    incident = night.happens(certainty="identified")
    for gaps in range(1, 11):
        night.passes(10)
        night.happens("incident_update", incident=incident, gaps=gaps)
    assert len(night.passes(0)) == 2


def test_an_address_that_missed_a_message_gets_it_after_a_restart(night, phone):
    phone.url = f"{phone.url.replace('json', 'ntfy')}/one/two?mode=private"
    phone.answer = lambda body: 503 if body["topic"] == "two" else 200
    night.start()
    night.happens()
    night.passes(5)
    phone.answer = lambda _: 200
    for _ in range(2):
        night.start()
        night.passes(5)
    told = [(message["topic"], message["title"]) for message in phone.messages()]
    assert told == [("one", "Possible drone"), ("two", "Possible drone")]


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_a_second_recipient_hears_if_nobody_acknowledges_even_after_a_restart(
    night, store, phone, is_acknowledged
):
    night.start(rule := "unacknowledged_minutes = 5")
    incident = night.happens()
    assert night.passes(200) == []
    night.start(rule)
    if is_acknowledged:
        store.acknowledge(incident, "Guard")
    night.passes(101)
    night.start(rule)
    night.happens("incident_update", incident=incident)
    night.passes(600)
    told = ["acknowledged it within 5 minutes" in x["message"] for x in phone.messages()]
    assert told == ([] if is_acknowledged else [True])


def test_a_long_outage_ends_in_one_message_that_says_it_is_late(night, phone):
    night.start()
    phone.answer = lambda _: 503
    for _ in range(9):
        night.happens("track_end", alert=night.happens())
        night.passes(1200)
    publisher = night.outlet.publisher
    assert (publisher.warning, publisher.held_back) == ("it answered 503", 9)
    phone.answer = lambda _: 200
    assert night.passes(60) == ["Late: Possible drone, and 8 more"]
    text = phone.messages()[0]["message"]
    assert "could not be sent for 3 hours" in text and "out of sight since 14:40:00" in text
    assert (publisher.warning, publisher.held_back) == (None, 0)


@pytest.mark.parametrize("takes_pictures", [True, False])
def test_a_service_that_refuses_the_picture_gets_the_words(night, phone, store, takes_pictures):
    night.start()
    phone.answer = lambda body: 200 if takes_pictures or not body["attachments"] else 413
    folder = AlertFolder.of(store.folder, night.happens(camera="@everyone"))
    folder.path.mkdir(parents=True)
    folder.snapshot.write_bytes(b"picture")
    folder.close_up.touch()
    night.passes(5)
    (message,) = phone.messages()
    pictures = [base64.b64decode(x["base64"]) for x in message["attachments"]]
    assert pictures == [b"picture"] * takes_pictures
    assert "@everyone" not in message["message"] and "everyone" in message["message"]


def test_a_trouble_that_lasts_is_told_once_and_so_is_its_end(night):
    night.start(rule := "about = 'cameras'\ncameras = 'North'")
    north, south = (Trouble("cameras", x, f"{x} is offline.") for x in ("North", "South"))
    counts = []
    for troubles, seconds in (([north], 20), ([south], 99), ([north], 99), ([], 20), ([north], 99)):
        night.troubles = troubles
        counts.append(len(night.passes(seconds)))
        night.start(rule)
    night.troubles = []
    assert (counts, night.passes(99)) == ([0, 0, 1, 1, 1], ["Trouble", "Working again"])


def test_a_dead_camera_and_a_failing_outlet_are_told_without_their_secrets(
    supervisor_of, phone, monkeypatch, logged
):
    monkeypatch.setattr(notifier, "TROUBLE_LASTS_S", 0)
    dead = f"{LOOPBACK}:{free_port()}"
    more = f"""[[notify]]
        url = ['{phone.url}', 'ntfy://me:s3cret@{dead}/s3cret?mode=private']
        about = ['cameras', 'outlets']
        quiet_minutes = 0"""
    supervisor = supervisor_of({"source": f"rtsp://me:s3cret@{dead}"}, more=more)
    wait_for(lambda: "Sending to notify (2) fails: it cannot be reached" in str(phone.messages()))
    assert "North is offline: Connection refused." in str(phone.messages())
    status = supervisor.web.get("api/status").text
    assert "notify (2): it cannot be reached" in status and "notify (2)" in logged()
    assert "s3cret" not in f"{status}{logged()}{phone.messages()}{supervisor.site!r}"


def test_a_trial_sends_a_marked_message_to_each_recipient(
    site_file, spot_clip, inbox, phone, skyspeck_command
):
    phone.answer = lambda _: 401
    more = f"notify = {{name = 'Guards', url = ['{inbox.url}', '{phone.url}/s3cret']}}"
    path = site_file({"source": spot_clip()}, more=more)
    outcome = skyspeck_command("watch", path, "--test", "--port", 8471)
    assert [mail["Subject"] for mail in inbox.mails] == ["TEST of Skyspeck"]
    assert "http://127.0.0.1:8471/" in inbox.mails[0].get_body().get_content()
    assert "ok      notify Guards: was sent a test message" in outcome.stderr
    assert "FAILED  notify Guards (2): it answered 401" in outcome.stderr
    assert (outcome.status, "s3cret" in outcome.stderr) == (1, False)


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        ("notify.url = 'nonesuch://s3cret'", r"notify\[1\].url\[1\]: expected a whole Apprise URL"),
        ("notify.url = 'tgram://s3cret'", "expected a whole Apprise URL"),
        ("notify = {url = 'json://h', cameras = 'Nort'}", "'Nort' is none of North"),
        ("notify = {url = 'json://h', quiet = 1}", "unknown key"),
        ("notify = [{url = 'json://h'}, {url = 'json://h'}]", "each needs its own"),
        ("console_url = 'https://me:s3cret@h'", "without a login"),
    ],
)
def test_a_faulty_rule_is_refused_without_showing_its_url(site_file, more, complaint, logged):
    with pytest.raises(InputError, match=complaint) as refusal:
        read_site(site_file(NORTH, more=more))
    assert "s3cret" not in f"{refusal.value}{logged()}"
