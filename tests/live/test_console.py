import zipfile

import numpy as np
import pytest
from argon2 import PasswordHasher
from live_rig import wait_for
from PIL import Image
from playwright.sync_api import expect

from skyspeck.live.areas import landmarks_of

NAME = "<img src=x onerror=alert(1)>"
OFFLINE = {"source": "/dev/video99"}
DESK, PHONE = {"width": 1500, "height": 950}, {"width": 360, "height": 740}
COUNT_TONES = """
    window.tones = 0;
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (when) { window.tones++; start.call(this, when); };
"""
HAS_INK = "x => x.width > 0 && x.getContext('2d').getImageData(0, 0, x.width, x.height).data.some(Boolean)"  # noqa: E501


@pytest.fixture
def page(browser):
    """Fails the test if a script does, or if anything is loaded from elsewhere."""
    page, faults = browser.new_page(viewport=DESK), []
    ours = "http://127.0.0.1:", "data:", "blob:"
    page.set_default_timeout(60_000)
    page.add_init_script(COUNT_TONES)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda x: x.url.startswith(ours) or faults.append(x))
    yield page
    page.close()
    assert faults == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def test_a_guard_sees_hears_plays_marks_and_exports_an_incident(page, supervisor_of, spot_clip):
    clip = spot_clip(shown=range(10, 60))
    supervisor = supervisor_of({"source": clip, "name": NAME, "loop": True}, running=False)
    page.goto(supervisor.url)
    page.get_by_text("No incidents yet").click()
    expect(page.locator("#sound")).to_have_text("Sound on")
    supervisor.start()
    try:
        expect(page.locator(".camera h2")).to_have_text(NAME)
        expect(page.locator(".insets figcaption").first).to_contain_text("Drone")
        expect(page.locator("#incidents .cameras").last).to_have_text(NAME)
        wait_for(lambda: page.evaluate("tones") and len(supervisor.events("alert")) > 1)
        first, second, *_ = supervisor.events("alert")
        wait_for(supervisor.archive.folder(second["id"]).clip.exists)
    finally:
        supervisor.stop()

    page.locator("#incidents .open").last.click()
    video, marks = page.locator("video"), page.locator("#incident-dialog .marks")
    wait_for(lambda: video.evaluate("x => x.videoWidth === 80 && x.currentTime > 0.1"))
    expect(page.get_by_alt_text("Snapshot")).to_be_visible()
    button(page, "Full screen").click()
    wait_for(lambda: marks.evaluate("x => document.fullscreenElement?.contains(x)"))
    wait_for(lambda: marks.evaluate(HAS_INK))
    button(page, "Full screen").click()
    button(page, "Bird").dblclick()
    expect(button(page, "Bird")).to_have_attribute("aria-pressed", "true")
    for name, saved_as in (("Clip", "-clip.mp4"), ("Evidence", ".zip")):
        with page.expect_download() as download:
            page.locator("dialog footer").get_by_text(name).click()
        assert first["id"] in download.value.suggested_filename
        assert download.value.suggested_filename.endswith(saved_as)
    assert "SHA256SUMS" in zipfile.ZipFile(download.value.path()).namelist()
    assert supervisor.store.verdicts() == {first["id"]: "bird"}

    page.route("**/clip.mp4", lambda route: route.abort())
    page.goto(f"{supervisor.url}#incident={second['id']}")
    expect(page.get_by_text("The clip could not be loaded")).to_be_visible()
    assert second["id"] in page.locator(".still").get_attribute("src")
    expect(page.locator(".magnified canvas")).to_be_hidden()


def test_no_drawn_zone_is_lost_without_a_word(page, supervisor_of, spot_clip):
    supervisor = supervisor_of({"source": spot_clip(), "loop": True})
    page.goto(supervisor.url)
    button(page, "Zones").click()
    corners = [[0.1, 0.1], [0.9, 0.1], [0.9, 0.6], [0.1, 0.6]]
    stage, hint = page.locator("#camera-dialog .stage"), page.locator("#camera-dialog .hint")
    box = stage.bounding_box()
    for x, y in corners:
        page.wait_for_timeout(300)  # A new hint may move the picture by a line.
        stage.click(position={"x": x * box["width"], "y": y * box["height"]})
        if (x, y) == (0.9, 0.1):
            button(page, "Save").click()
            expect(hint).to_contain_text("needs three corners")
            page.keyboard.press("Escape")
            expect(button(page, "Discard changes")).to_be_visible()
    theirs = [[0, 0.9], [1, 0.9], [1, 1]]
    supervisor.web.put("api/cameras/north/zones", json={"zones": [theirs]}).raise_for_status()
    button(page, "Save").click()
    expect(hint).to_contain_text("Someone else")
    button(page, "Save").click()
    expect(page.locator(".camera .zones .drawn")).to_have_count(2)
    mine = [pytest.approx(corner, abs=0.01) for corner in corners]
    assert supervisor.store.recall("zones/north") == [theirs, mine]

    statistics = supervisor.cameras["north"].statistics
    examined = statistics.examined
    wait_for(lambda: statistics.examined > examined + 1)
    alerts = len(supervisor.events("alert"))
    wait_for(lambda: statistics.examined > examined + 62)
    assert len(supervisor.events("alert")) == alerts


def test_on_a_phone_one_signs_in_by_a_link_and_misses_no_news(page, supervisor_of, event):
    token, name = "a token of some length", "A long name " * 6
    supervisor = supervisor_of(OFFLINE | {"name": name}, console=f"token = '{token}'")
    supervisor.store.append(first := event(camera=name, certainty="possible", reason="hovers"))
    page.set_viewport_size(PHONE)
    page.goto(f"{supervisor.url}#incident={first['id']}")
    page.get_by_label("token").fill("wröng’")  # noqa: RUF001
    button(page, "Sign in").click()
    expect(page.locator(".fault")).to_contain_text("not accepted")
    page.get_by_label("token").fill(token)
    page.route("**/session", lambda route: route.abort(), times=1)
    button(page, "Sign in").click()
    expect(page.locator(".fault")).to_contain_text("does not answer")
    button(page, "Sign in").click()

    title, warning = page.locator("#incident-title"), page.locator("#incident-dialog .warning")
    expect(title).to_have_text("Possible drone")
    expect(page.locator(".facts")).to_contain_text("Hovers")
    supervisor.store.append(event("alert_update", alert=first["id"], label="bird", certainty=None))
    expect(title).to_have_text("Withdrawn: bird")
    supervisor.store.append(event(certainty="identified"))
    expect(warning).to_have_text("Waiting: identified drone on North")
    warning.click()
    expect(title).to_have_text("Identified drone")
    page.route("**/api/**", lambda route: route.abort())
    expect(page.locator("#incident-dialog .trouble")).to_have_text("Not connected")
    page.unroute("**/api/**")
    button(page, "Close").click()

    expect(page.locator(".curtain")).to_contain_text("No such file")
    for view in ("map", "history", "site", "cameras", "incidents"):
        page.locator(f".tabs [data-view={view}]").click()
        shown = page.locator(f"#{view}-view")
        expect(shown).to_be_visible()
        assert shown.evaluate("x => x.scrollWidth") <= PHONE["width"]
    page.locator("#incidents .tick").first.click()
    expect(page.locator(".tabs .badge")).to_be_hidden()


def test_four_cameras_fit_and_failures_are_seen_and_heard(page, supervisor_of):
    cameras = [OFFLINE | {"name": f"{n} {'Long name ' * 7}"} for n in range(4)]
    supervisor = supervisor_of(*cameras, more="timezone = 'Asia/Tokyo'", running=False)
    page.goto(supervisor.url)
    expect(page.locator("#clock")).to_contain_text("GMT+9")
    page.locator("#verdict").click()
    expect(page.locator("#sound")).to_have_text("Sound on")
    assert page.evaluate("tones") == 0
    supervisor.cameras[next(iter(supervisor.cameras))].state = "offline"
    expect(page.locator("#verdict")).to_have_text("1 of 4 offline")
    assert page.evaluate("tones") > 0
    is_cut = "x => x.scrollHeight > x.clientHeight + 2 || x.scrollWidth > x.clientWidth"
    assert not any(x.evaluate(is_cut) for x in page.locator("#cameras, .camera h2").all())
    page.locator("#sound").click()
    expect(page.locator("#sound.warn")).to_have_text("Sound off")
    page.route("**/api/**", lambda route: route.abort())
    page.reload()
    expect(page.locator("#verdict")).to_have_text("Not connected")
    page.unroute("**/api/**")
    expect(page.locator("#verdict")).to_have_text("1 of 4 offline")


def test_more_tabs_than_a_browser_has_connections_all_follow_the_site(
    browser, supervisor_of, event
):
    supervisor = supervisor_of(OFFLINE)
    with browser.new_context(viewport={"width": 900, "height": 400}) as shared:
        tabs = [shared.new_page() for _ in range(7)]
        for tab in tabs:
            # As in a tab that has long been hidden, where the alarm must still sound.
            tab.add_init_script("window.setTimeout = window.setInterval = () => 0")
            tab.goto(supervisor.url)
            expect(tab.get_by_text("No incidents yet")).to_be_visible()
        supervisor.store.append(event())
        for tab in tabs:
            expect(tab.locator("#incidents li.waiting")).to_have_count(1)
        button(tabs[-1], "Acknowledge all").click()
        expect(tabs[0].locator("#incidents li.waiting")).to_have_count(0)


def test_an_acknowledged_incident_sounds_anew_once_it_is_identified(page, supervisor_of, event):
    supervisor = supervisor_of(OFFLINE, running=False)
    supervisor.store.append(alert := event(certainty="possible"))
    page.goto(supervisor.url)
    page.locator("#incidents .tick").click()
    expect(page.locator("aside .badge")).to_be_hidden()
    tones = page.evaluate("tones")
    supervisor.store.append(event("alert_update", alert=alert["id"], certainty="identified"))
    expect(page.locator("#incidents li.waiting")).to_contain_text("Identified drone")
    wait_for(lambda: page.evaluate("tones") >= tones + 4)
    page.locator("#incidents .tick").click()
    expect(page.locator("#incidents li.waiting")).to_have_count(0)


def test_what_comes_after_a_gap_is_shown_before_it_is_marked(page, supervisor_of, event):
    supervisor = supervisor_of(OFFLINE, running=False)
    speck, drone = event(incident="one", gaps=0), event(camera="East", incident="one", gaps=1)
    for alert in (speck, drone):
        (folder := supervisor.archive.folder(alert["id"])).path.mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(folder.close_up)
    supervisor.store.append(speck)
    page.goto(f"{supervisor.url}#incident=one")
    button(page.locator("#incident-dialog"), "Acknowledge").click()
    expect(button(page, "Acknowledged")).to_be_visible()
    supervisor.store.append(drone)
    expect(button(page, "East")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#incidents li.waiting")).to_contain_text("Back after a gap")
    assert drone["id"] in page.locator("#incidents img").get_attribute("src")


def test_a_picture_or_list_that_stops_coming_is_marked(page, supervisor_of, spot_clip, event):
    supervisor = supervisor_of({"source": spot_clip(shown=()), "loop": True})
    page.goto(supervisor.url)
    expect(page.locator("#verdict")).to_contain_text("Watching")
    notices = (
        page.get_by_text("picture is out of date"),
        page.locator("#problems").get_by_text("list of incidents does not"),
    )
    page.route("**/view", lambda route: route.abort())
    page.route("**/incidents?*", lambda route: route.abort())
    supervisor.store.append(event())
    for notice in notices:
        expect(notice).to_be_visible()
    page.unroute_all()
    for notice in notices:
        expect(notice).to_be_hidden()
    expect(page.locator("#incidents li")).to_have_count(1)


def test_the_past_is_searched_and_no_row_moves_under_the_pointer(page, supervisor_of, event):
    supervisor = supervisor_of(OFFLINE, more="timezone = 'Asia/Tokyo'", running=False)
    with supervisor.store.database.changing():
        for n in range(120):
            certainty = "possible" if n % 2 else "identified"
            alert = event(camera=f"Mast {n}", when=1.8e9 + n, certainty=certainty)
            supervisor.store.append(alert)
            supervisor.store.append(event("track_end", alert=alert["id"], when=1.8e9 + n))
    page.goto(f"{supervisor.url}#view=history")
    page.get_by_label("Certainty").select_option("identified")
    page.locator("[name=since]").fill("2027-01-15")
    page.get_by_label("Starting at").fill("17:00")
    wait_for(lambda: "since=2027-01-15T08" in page.evaluate("location.hash"))
    page.reload()
    expect(page.locator("#found")).to_have_text("60 incidents")
    button(page, "Older").click()
    expect(page.locator("#results .cameras").last).to_have_text("Mast 0")
    expect(button(page, "Older")).to_be_disabled()
    page.get_by_label("Choose all").check()
    button(page, "Acknowledge chosen").click()
    expect(page.locator("aside .badge")).to_have_text("110")
    button(page, "Acknowledge all found").click()
    button(page.locator("#question"), "Acknowledge").click()
    expect(page.locator("aside .badge")).to_have_text("60")

    # The list follows the badge a moment later, and the pointer would hold that change back too.
    page.reload()
    expect(page.locator("#incidents li.waiting").first).to_be_visible()
    page.evaluate("performance.now = () => 1")  # However slow the test, the pointer has just moved.
    page.locator("#incidents li").first.hover()
    supervisor.store.append(event(camera="New"))
    expect(page.locator("#show-new")).to_have_text("1 new")
    expect(page.locator("#incidents .cameras").first).to_have_text("Mast 119")
    page.mouse.move(0, 0)
    expect(page.locator("#incidents .cameras").first).to_have_text("New")


def test_the_map_shows_bearings_positions_and_a_replay(page, supervisor_of, event, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "plan.png")
    plan = (
        "[console.map]\nplan = 'plan.png'\nsouth_west = [51.5, -0.26]\nnorth_east = [51.51, -0.24]"
    )
    aim = {"latitude": 51.5, "longitude": -0.25, "heading": 0, "field_of_view": 40}
    more = f"{plan}\nattribution = '{NAME}'"
    supervisor = supervisor_of(OFFLINE | aim | {"name": NAME}, console=more, running=False)
    supervisor.store.append(alert := event(camera=NAME, incident="one", azimuth=10.0))
    page.goto(f"{supervisor.url}#view=map")
    chart = page.locator("#map")
    expect(chart).to_contain_text("10° N, 6° up range unknown")
    expect(chart.get_by_text(NAME)).to_have_count(2)
    wait_for(lambda: chart.locator("img").evaluate("x => x.naturalWidth") == 8)

    trail = [[1.8e9 + n, 51.503, -0.25 + n / 1e3, 60 + n, 12] for n in range(2)]
    place = {"latitude": 51.503, "longitude": -0.25, "altitude": 75, "error": 12, "height": 25}
    told = {"incident": "one", "position": place, "bearings": [], "trail": trail}
    supervisor.incidents.live = lambda: [told]
    expect(chart).to_contain_text("25 m up, ±12 m")
    expect(chart.locator(".bearing")).to_have_count(0)
    supervisor.store.append(event("track_end", alert=alert["id"]))
    supervisor.store.append(event("incident_end", certainty="possible", cameras=[NAME], **told))
    expect(chart.locator(".drone")).to_have_count(0)
    page.locator("#incidents .open").click()
    button(page.locator("#incident-dialog"), "Map").click()
    expect(chart).to_contain_text("11 m up")  # As from release 0.2.0, which stored no heights.


def test_an_administrator_silences_in_plain_sight_and_reloads(page, supervisor_of, tmp_path):
    hashed = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1).hash("a password")
    user = f"[[console.user]]\nname = '{NAME}'\nrole = 'administrator'\npassword_hash = '{hashed}'"
    supervisor = supervisor_of(OFFLINE, console=user)
    page.goto(f"{supervisor.url}#view=site")
    page.get_by_label("Name", exact=True).fill(NAME)
    page.get_by_label("Password").fill("a password")
    button(page, "Sign in").click()
    button(page, "Snooze…").click()
    button(page, "1 hour").click()
    page.get_by_label("Who flies").fill("Survey")
    page.get_by_label("Where").select_option("anywhere")
    button(page, "Authorise").click()
    lines = [f"North: snoozed by {NAME} until", f"Survey: authorised by {NAME} to fly anywhere"]
    expect(page.locator("#silenced li")).to_contain_text(lines)
    button(page, "End snooze").click()
    expect(page.locator("#audit li").first).to_contain_text("ended the snooze: North")

    site = (path := tmp_path / "site.toml").read_text()
    path.write_text(f"{site}\nsensitivty = 1")
    button(page, "Reload").click()
    expect(page.locator("#reloaded")).to_contain_text("did you mean sensitivity")
    path.write_text(site.replace("North", "South"))
    button(page, "Reload").click()
    expect(page.locator(".camera h2")).to_have_text("South")
    button(page, "Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()


def test_an_administrator_names_an_area_and_a_guard_reads_what_happened_there(
    page, supervisor_of, event
):
    aim = {"latitude": 51.5, "longitude": -0.25, "heading": 0, "field_of_view": 40}
    flight = """[[authorised]]
        name = 'Roof survey'
        start = 2020-01-01T00:00:00Z
        end = 2999-01-01T00:00:00Z
        area = [[51.5, -0.251], [51.501, -0.251], [51.501, -0.252]]
        [[area]]
        name = 'Car park'
        corners = [[51.4995, -0.25], [51.4995, -0.249], [51.499, -0.249]]"""
    supervisor = supervisor_of(OFFLINE | aim, more=flight, running=False)
    bearing = {"camera": "North", "azimuth": 5.0, "elevation": 3.0}
    supervisor.incidents.specks = lambda: [{"track": 1, "bearings": [bearing]}]
    page.goto(f"{supervisor.url}#view=map")
    chart, silenced = page.locator("#map"), page.locator("#silenced")
    expect(chart).to_contain_text("Too far to tell")
    expect(silenced).to_contain_text("Roof survey: authorised by the site file to fly in its area")
    expect(silenced.get_by_role("button")).to_have_count(0)

    button(page, "Named areas").click()
    for x, y in ((100, 100), (250, 100), (250, 250)):
        chart.click(position={"x": x, "y": y})
    page.get_by_label("The area's name").fill(NAME)
    button(page.locator("#areas"), "Save").click()
    expect(chart).to_contain_text(NAME)
    _, area = supervisor.web.get("api/map").json()["areas"]
    latitude, longitude = np.mean(area["corners"], axis=0)
    landmarks = landmarks_of(supervisor.site, supervisor.store)
    assert landmarks.place(latitude, longitude, 1, ["North"]) == f"over {NAME}"
    again = {"name": NAME, "corners": area["corners"]}
    assert supervisor.web.post("api/areas", json=again).status_code == 409
    flat = {"name": "Flat", "corners": [[1, 1], [2, 2], [3, 3]]}
    assert "one line" in supervisor.web.post("api/areas", json=flat).text

    supervisor.store.append(alert := event(incident="one"))
    expect(page.locator("#incidents .where")).to_have_text("From North: 123° SE, 6° up")
    position = {"latitude": latitude, "longitude": longitude, "altitude": 479, "error": 1}
    story = [{"time": alert["time"], "kind": "hovered", "text": f"Hovered over {NAME}."}]
    told = {"position": position | {"height": 29}, "place": f"over {NAME}", "story": story}
    supervisor.store.append(event("track_end", alert=alert["id"]))
    supervisor.store.append(event("incident_end", incident="one", **told))
    expect(page.locator("#incidents .where")).to_have_text(f"Over {NAME}, 29 m up")

    button(page, "Named areas").click()
    button(page, f"Erase {NAME}").click()
    button(page.locator("#question"), "Erase").click()
    expect(chart.locator(".area")).to_have_count(1)
    page.locator("#incidents .open").click()
    expect(page.get_by_label("What it did")).to_contain_text(f"Hovered over {NAME}.")
