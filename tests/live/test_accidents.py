"""What a hand does by accident, and what a small screen hides. All tests share one site."""

import csv
import time
from datetime import UTC, datetime
from itertools import combinations
from urllib.parse import parse_qsl

import httpx
import numpy as np
import pytest
from live_rig import wait_for
from playwright.sync_api import expect

from skyspeck.live.config.site_file import read_site
from skyspeck.live.console import app
from skyspeck.live.console.server import Console
from skyspeck.live.console.status import site_status
from skyspeck.live.controls import FlightPlan
from skyspeck.live.storage.incidents import Search
from skyspeck.live.supervisor import Supervisor
from skyspeck.outputs.files.views import data_url, jpeg
from skyspeck.outputs.publishers.events import new_event

SIZES = {"desk": {"width": 1500, "height": 950}, "phone": {"width": 360, "height": 740}}
CAMERA = """[[camera]]
name = "{}"
source = "/dev/video9{n}"
sensor = "thermal"
latitude = 51.5
longitude = -0.25{n}
heading = 0
field_of_view = 40
"""
PAST = 1_736_899_200  # 2025-01-15T00:00:00Z, which is 09:00 in the browser's Tokyo.
PICTURE = data_url(jpeg(np.full((64, 80, 3), 70, np.uint8), 85))


class Site(Supervisor):
    """Its cameras never start. `shown` is laid over its status, and `north` over that camera's."""

    def tell(self, kind="alert", when=None, **more):
        event = new_event(kind, "North", "north", when or time.time())
        box = {"box": {"x": 10, "y": 20, "w": 4, "h": 4}, "picture_wh": [80, 64]}
        event |= {"track": 1, "label": "drone", "certainty": "identified", "sensor": "thermal"}
        self.store.append(event | box | more)
        return event["id"]

    def past_incident(self, start, end):
        self.tell("track_end", end, alert=(alert := self.tell(when=start)))
        return alert

    def authorise(self, name, **area):
        start, end = (datetime.fromtimestamp(time.time() + x, UTC) for x in (-60, 3600))
        self.controls.authorise(FlightPlan(name=name, start=start, end=end, **area))

    def flights(self):
        return [flight.name for flight in self.controls.flights(time.time())]

    def status(self):
        status = site_status(self)
        for camera in status["cameras"]:
            camera |= {"state": "online", "picture_wh": [80, 64]}
        status["cameras"][0] |= self.north
        return status | self.shown

    def calm_down(self):
        self.shown, self.north, self.incidents.live = {}, {}, list
        for alert in self.store.open_alerts():
            self.tell("track_end", alert=alert["id"])
        self.store.acknowledge_through(self.store.last_number)
        for flight in self.controls.flights(0):
            self.controls.revoke(flight.id)
        for camera_id in self.cameras:
            self.controls.arm(camera_id, None)
            self.controls.snooze(camera_id, 0)


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    path = tmp_path_factory.mktemp("accidents") / "site.toml"
    cameras = (CAMERA.format(name, n=n) for n, name in enumerate(["North", "South"]))
    path.write_text(f"name = 'Long Marston prison'\nconsole.port = 0\n{''.join(cameras)}")
    site = Site(read_site(path), path.with_name("state"))
    with site.store.database.changing():
        site.past = [site.past_incident(PAST + 600 * n, PAST + 600 * n + 300) for n in range(70)]
    console = Console(site)
    site.url = console.url
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(app, "site_status", Site.status)
        console.start()
        yield site
        console.stop()


@pytest.fixture
def site(shared_site):
    shared_site.calm_down()
    return shared_site


@pytest.fixture(scope="module", params=SIZES)
def shared_page(browser, request):
    is_phone = request.param == "phone"
    screen = {"viewport": SIZES[request.param], "has_touch": is_phone, "timezone_id": "Asia/Tokyo"}
    with browser.new_context(**screen, locale="en-US") as context:
        context.set_default_timeout(60_000)
        context.clock.pause_at(time.time())  # Its timers go only as far as a test says.
        page = context.new_page()
        page.tap_at = page.touchscreen.tap if is_phone else page.mouse.click
        yield page


@pytest.fixture
def visit(shared_page, site):
    """Loads the console afresh. Fails the test if a script does."""
    page, faults = shared_page, []

    def load(address, tracks=()):
        view = {"time": 1, "picture": PICTURE, "tracks": tracks}
        page.route("**/view", lambda route: route.fulfill(json=view))
        page.goto(f"{site.url}?{time.monotonic()}#{address}")
        expect(page.locator("#site-name")).to_have_text("Long Marston prison")
        return page

    def note(fault):
        faults.append(fault)

    page.on("pageerror", note)
    yield load
    page.remove_listener("pageerror", note)
    page.unroute_all()
    assert faults == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def tap(target):
    """A second after the last one. Returns the spot."""
    target.page.clock.run_for(1000)
    target.scroll_into_view_if_needed()
    expect(target).to_be_enabled()
    box = target.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    target.page.tap_at(*spot)
    return spot


def tap_again(page, spot):
    """The second half of a double tap. Returns the text of the button that lay under it."""
    page.clock.run_for(300)
    under = "([x, y]) => document.elementsFromPoint(x, y).find(e => e.matches('button'))?.innerText"
    text = page.evaluate(under, spot)
    page.tap_at(spot[0] + 3, spot[1] + 2)
    return text


def changes_asked_by(page):
    asked = []
    page.route("**/api/**", lambda x: (asked.append(x.request.method), x.fallback()))
    return lambda: (page.evaluate("fetch('api/map').then(() => 0)"), set(asked) - {"GET"})[1]


def overlap(one, other):
    sides = ("x", "width"), ("y", "height")
    return all(one[at] < other[at] + other[n] and other[at] < one[at] + one[n] for at, n in sides)


def test_a_double_tap_presses_nothing_twice_and_nothing_that_has_just_appeared(site, visit):
    for name in ("Crew 1", "Crew 2"):
        site.authorise(name)
    page = visit("view=history")
    spot = tap(button(page, "Revoke").first)
    expect(page.locator("#silenced li")).to_have_count(1)
    changes = changes_asked_by(page)
    assert tap_again(page, spot) == "Revoke"
    assert not changes() and site.flights() == ["Crew 2"]

    sound = page.locator("#sound")
    was_on = sound.inner_text() == "Sound on"
    tap_again(page, tap(sound))
    expect(sound).to_have_text("Sound off" if was_on else "Sound on")

    # The row that lies where Bird will be, on a link so slow that the person presses again.
    page.evaluate("id => location.hash += `&incident=${id}`", site.past[0])
    box = button(page, "Bird").bounding_box()
    tap(button(page, "Close"))
    page.clock.run_for(1000)
    spot, held = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), []
    row = page.locator("#results .open").nth(20).bounding_box()
    by = row["y"] + row["height"] / 2 - spot[1]
    page.locator("#history-view").evaluate("(x, by) => x.scrollBy(0, by)", by)
    page.route("**/api/incidents/2*", lambda route: held.append(route), times=1)
    page.tap_at(*spot)
    wait_for(lambda: page.evaluate("0") or held)
    page.clock.run_for(2000)
    held[0].fallback()
    expect(button(page, "Bird")).to_be_visible()
    assert tap_again(page, spot) == "Bird"
    assert not changes()
    tap(button(page, "Bird"))
    assert changes() == {"PUT"}


def test_no_stray_key_silences_and_undo_restores_what_was_before(site, visit):
    site.controls.arm("north", True, "Ann")
    site.controls.disarm("south", "Ben")
    page = visit("view=site")
    changes = changes_asked_by(page)
    button(page, "Snooze…").first.focus()
    for key in ("ArrowDown", "Enter", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert not changes()
    tap(button(page, "Arm or disarm…").first)
    tap(button(page, "Disarm"))
    expect(page.locator("#silenced li")).to_contain_text(["All cameras: disarmed"])
    tap(button(page, "Undo"))
    expect(page.locator("#switches li")).to_contain_text(["All", "Armed by Ann", "Disarmed by Ben"])


def test_a_flight_is_made_once_and_faults_and_the_log_are_in_words(site, visit):
    site.store.record("Ann", "held", site.past[0])
    page = visit("view=site")
    name, end = page.get_by_label("Who flies"), page.locator("#flight [name=end]")
    name.fill("Survey")
    page.locator("#flight").evaluate("x => [x.requestSubmit(), x.requestSubmit()]")
    expect(name).to_be_empty()
    log = page.locator("#audit")
    expect(log.locator("li").first).to_contain_text("Someone authorised a flight: Survey")
    expect(log).to_contain_text("Ann held · Identified drone on North, Jan 15, 2025")
    assert site.flights() == ["Survey"]
    name.fill("Survey")
    page.locator("#flight [name=start]").fill("2025-01-01T10:00")
    end.fill("2025-01-01T11:00")
    end.press("Enter")
    expect(page.locator("#toast")).to_have_text("Not saved: To: this time has passed")


def test_acknowledging_all_found_asks_first_and_spares_a_drone_in_the_air(site, visit):
    ended = [site.past_incident(time.time(), time.time()) for _ in range(3)]
    live = site.tell()
    page = visit("view=history")
    tap(button(page, "Acknowledge all found"))
    expect(page.locator("#question")).to_contain_text("Acknowledge 3 past incidents?")
    expect(page.locator("#question")).to_contain_text("leaves 1 incident still in view")
    assert site.store.count_unacknowledged() == len(ended) + 1
    unseen = site.past_incident(time.time(), time.time())
    tap(button(page.locator("#question"), "Acknowledge"))
    wait_for(lambda: site.store.count_unacknowledged() == 2)
    assert [x.id for x in site.store.incidents.search(Search(waiting=True), 9)] == [unseen, live]

    with site.store.database.changing():
        for _ in range(30):
            site.past_incident(time.time(), time.time())
    page.evaluate("location.hash = 'view=incidents'")
    expect(page.locator("#incidents li.waiting")).to_have_count(30)
    expect(page.locator("aside .badge")).to_have_text("32")
    tap(button(page, "Acknowledge all"))
    expect(page.locator("#question")).to_contain_text("does not show 2 of them")


def test_history_finds_what_was_meant_and_its_report_agrees(site, visit):
    site.shown = {"time": "2025-01-16T11:00:00.000Z"}  # 20:00 in Tokyo.
    page = visit("view=history")
    found = page.locator("#found")
    for key in ("since", "until"):
        page.locator(f"[name={key}]").fill("2025-01-15")
    expect(found).to_have_text("70 incidents")
    tap(button(page, "Older"))
    expect(page.locator("#results li")).to_have_count(20)
    expect(page.locator("#results li").first).to_be_in_viewport()
    page.get_by_label("Starting at").fill("20:32")  # The last began at 20:30.
    expect(found).to_have_text("1 incident")
    tap(button(page, "Last night"))
    expect(found).to_have_text("16 incidents")
    night = dict(parse_qsl(page.evaluate("location.hash")))
    assert (night["since"][:16], night["until"][:16]) == ("2025-01-15T09:00", "2025-01-15T23:00")

    def reported():
        link = page.locator("#report-csv").evaluate("x => x.href")
        rows = csv.reader(httpx.get(link, timeout=60).text.splitlines())
        return {tuple(row[:3]): row[3] for row in rows}

    site.store.mark(site.past[-1], "aircraft")
    page.locator("[name=mark]").select_option("aircraft")
    expect(found).to_have_text("1 incident")
    figures = reported()
    assert figures["filter", "all", "mark"] == "aircraft"
    assert figures["hour", "20:00", "withdrawn"] == "1"
    assert figures["total", "all", "identified"] == "0"
    tap(button(page, "Everything"))
    expect(found).to_have_text(f"{(count := site.store.incidents.count(Search()))} incidents")
    assert sum(int(x) for key, x in reported().items() if key[0] == "total") == count


def test_the_map_returns_to_the_present_and_its_labels_hide_no_drone(site, visit):
    page = visit(f"view=map&replay={site.past[0]}")
    replay, chart = page.locator("#replay"), page.locator("#map")
    expect(replay).to_be_visible()
    tap(page.locator(".tabs [data-view=map]"))
    expect(replay).to_be_hidden()
    page.go_back()
    expect(replay).to_be_visible()

    def flight(latitude, longitude, north):
        trail = [[n, latitude + north * (n - 9) / 2e4, longitude, 60, 3] for n in range(10)]
        place = {"latitude": latitude, "longitude": longitude, "altitude": 60, "error": 3}
        place |= {"speed": 5, "course": 90 - 90 * north}
        return {"incident": site.tell(), "position": place, "bearings": [], "trail": trail}

    flights = [flight(51.5012, -0.2503, 1), flight(51.5013, -0.2507, -1)]
    site.incidents.live = lambda: flights
    expect(replay).to_be_hidden()
    expect(chart.locator(".course")).to_have_count(2)
    labels, marks = (
        chart.locator(kinds).evaluate_all("all => all.map(x => x.getBoundingClientRect().toJSON())")
        for kinds in (".label", ".drone, .course, .trail")
    )
    assert len(labels) == 4
    assert not any(overlap(*pair) for pair in combinations(labels, 2))
    assert not any(overlap(label, mark) for label in labels for mark in marks)
    _, arrow, dot = marks[3:]  # The older is drawn last, and flies north.
    assert arrow["top"] < dot["top"] - 15 and arrow["bottom"] < dot["bottom"]


def test_no_dialog_or_full_screen_clip_hides_the_news(site, visit, write_video):
    folder = site.archive.folder(site.past[1])
    folder.path.mkdir(parents=True, exist_ok=True)
    write_video(folder.clip, np.zeros((5, 64, 80), np.uint8), "libx264")
    folder.write_tracks({"version": 1, "track": 1, "alert_time": 0, "alerts": {}, "rows": []})
    site.north = {"state": "offline"}
    page = visit(f"incident={site.past[1]}")
    expect(page.locator("#incident-dialog .trouble")).to_have_text("North is offline")
    tap(button(page, "Full screen"))
    expect(page.locator(":fullscreen .trouble")).to_be_in_viewport()
    page.route("**/status", lambda route: route.abort())
    expect(page.locator(":fullscreen .trouble")).to_have_text("Not connected")
    page.unroute("**/status")
    live = site.tell()
    expect(page.locator(":fullscreen .warning")).to_have_text("Waiting: identified drone on North")
    tap(page.locator(".warning"))
    expect(page.locator(".facts")).to_contain_text(live)
    expect(page.locator(":fullscreen")).to_have_count(0)


def test_an_incident_shows_its_story_unscrolled_and_the_surest_drone_that_waits(
    site, visit, write_video
):
    folder = site.archive.folder(past := site.past[2])
    write_video(folder.clip, np.zeros((5, 64, 80), np.uint8), "libx264")
    folder.write_tracks({"version": 1, "track": 1, "alert_time": 0, "alerts": {}, "rows": []})
    chapter = {
        "time": "2025-01-15T00:20:00.000Z",
        "kind": "hovered",
        "text": "Hovered over B wing.",
    }
    site.tell("incident_end", incident=past, story=[chapter] * 2)
    for certainty in "possible", "identified", "possible":
        site.tell(certainty=certainty)
    page = visit(f"incident={past}")
    expect(page.locator(".warning")).to_have_text("Waiting: identified drone on North")
    expect(button(page, "Full screen")).to_be_visible()
    expect(page.locator(".story li").last).to_be_in_viewport(ratio=1)


def test_a_silence_stays_in_sight_and_the_header_in_one_piece(site, visit):
    site.controls.snooze("south", 600)
    page = visit("view=cameras")
    expect(page.locator("#verdict.quiet")).to_have_text("1 of 2 snoozed")
    site.shown = {"problems": [f"Outlet {n} fails" for n in range(20)]}
    page.locator("#problems li").nth(19).scroll_into_view_if_needed()
    expect(page.locator("#silenced li")).to_be_in_viewport(ratio=1)
    upright = page.viewport_size
    for width in (740, 915):
        page.set_viewport_size({"width": width, "height": 360})
        assert page.locator(".top").bounding_box()["height"] < 50
        for part in ("#site-name", "#verdict", "#sound"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.set_viewport_size(upright)


def test_no_close_up_covers_a_ring(site, visit):
    places = (72, 56), (8, 56), (72, 8)
    tracks = [
        {"track": n, "label": "drone", "certainty": "identified", "azimuth": None}
        | {"box": {"x": x, "y": y, "w": 1, "h": 1}, "picture_wh": [80, 64]}
        | {"close_up": PICTURE if n < 2 else None}
        for n, (x, y) in enumerate(places)
    ]
    page = visit("view=cameras", tracks)
    stage = page.locator(".camera .stage").first
    wait_for(lambda: page.clock.run_for(125) or stage.locator("figure").count())
    box, insets = stage.bounding_box(), [x.bounding_box() for x in stage.locator("figure").all()]
    for x, y in places:
        ring = {"x": box["x"] + x / 80 * box["width"], "y": box["y"] + y / 64 * box["height"]}
        assert not any(overlap(ring | {"width": 9, "height": 9}, inset) for inset in insets)


def test_no_zone_is_a_line_or_the_whole_picture(site, visit):
    line = [[0.2, 0.5], [0.5, 0.5], [0.8, 0.5]]
    site.cameras["north"].coverage.draw_zones([line])  # As an earlier release let one.
    page = visit("view=cameras")
    tap(button(page, "Zones").first)
    stage, hint = page.locator("#camera-dialog .stage"), page.locator("#camera-dialog .hint")

    def draw(*corners):
        for x, y in corners:
            page.clock.run_for(1000)
            box = stage.bounding_box()
            page.tap_at(box["x"] + x * box["width"], box["y"] + y * box["height"])

    draw([0.4, 0.5])
    tap(button(page, "Delete zone"))
    draw([0.01, 0.01], [0.01, 0.01], [0.99, 0.01], [0.99, 0.01])
    tap(button(page, "Save"))
    expect(hint).to_contain_text("three corners that are not in a line")
    draw([0.99, 0.99], [0.01, 0.99])
    tap(button(page, "Save"))
    expect(hint).to_contain_text("Not saved: the zones hide the whole picture")
    draw([0.5, 0.5])
    tap(button(page, "Delete zone"))
    tap(button(page, "Save"))
    wait_for(lambda: site.store.recall("zones/north") == [])
