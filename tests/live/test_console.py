import pytest
from live_rig import wait_for
from playwright.sync_api import expect, sync_playwright

NAME = "<img src=x onerror=alert(1)>"
PHONE = {"width": 360, "height": 740}
COUNT_TONES = """
    window.tones = 0;
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (when) { window.tones++; start.call(this, when); };
"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test if a script does, or if anything is loaded from elsewhere."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "request", lambda x: x.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(x)
    )
    yield page
    page.close()
    assert faults == []


def test_a_guard_sees_hears_plays_and_marks_an_alert(page, supervisor_of, spot_clip):
    clip = spot_clip(shown=range(10, 60))
    supervisor = supervisor_of({"source": clip, "name": NAME, "loop": True}, running=False)
    page.add_init_script(COUNT_TONES)
    page.goto(supervisor.url)
    expect(page.get_by_text("No alerts yet")).to_be_visible()
    page.get_by_role("button", name="Sound").click()
    tones = page.evaluate("tones")

    supervisor.start()
    try:
        expect(page.locator(".camera h2")).to_have_text(NAME)
        expect(page.locator(".insets figcaption").first).to_contain_text("Drone")
        expect(page.locator("#alerts li b").last).to_have_text(NAME)
        wait_for(lambda: page.evaluate("tones") > tones)
    finally:
        supervisor.stop()

    page.locator("#alerts .open").last.click()
    video = page.locator("video")
    wait_for(lambda: video.evaluate("x => x.videoWidth === 80 && x.currentTime > 0.1"))
    page.get_by_role("button", name="Not a drone").last.click()
    expect(page.locator("[data-verdict=not_drone]")).to_have_attribute("aria-pressed", "true")
    assert supervisor.store.verdicts() == {supervisor.events("alert")[0]["id"]: "nothing"}


def test_a_zone_drawn_on_the_picture_is_kept_and_silences_it(page, supervisor_of, spot_clip):
    supervisor = supervisor_of({"source": spot_clip(), "loop": True})
    page.goto(supervisor.url)
    page.get_by_role("button", name="Zones").click()
    corners = [[0.1, 0.1], [0.9, 0.1], [0.9, 0.6], [0.1, 0.6]]
    stage = page.locator("#camera-dialog .stage")
    box = stage.bounding_box()
    for x, y in [*corners, corners[0]]:
        stage.click(position={"x": x * box["width"], "y": y * box["height"]})
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".camera .zones .drawn")).to_have_count(1)
    (zone,) = supervisor.store.recall("zones/north")
    assert zone == [pytest.approx(corner, abs=0.01) for corner in corners]

    statistics = supervisor.cameras["north"].statistics
    examined = statistics.examined
    wait_for(lambda: statistics.examined > examined + 1)
    alerts = len(supervisor.events("alert"))
    wait_for(lambda: statistics.examined > examined + 62)
    assert len(supervisor.events("alert")) == alerts


def test_on_a_phone_one_signs_in_and_acknowledges(page, supervisor_of, event):
    token, name = "a token of some length", "A long name " * 6
    supervisor = supervisor_of(
        {"source": "/dev/video99", "name": name}, console=f"token = '{token}'"
    )
    for _ in range(3):
        supervisor.store.append(event(camera=name))
    page.set_viewport_size(PHONE)
    page.goto(supervisor.url)
    for attempt in ("wrong", token):
        page.get_by_label("token").fill(attempt)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("not accepted")).to_be_visible(visible=attempt != token)
    expect(page.locator(".curtain")).to_contain_text("No such file")
    page.locator(".tabs").get_by_text("Alerts").click()
    page.locator("#alerts .tick").first.click()
    expect(page.locator(".tabs .badge")).to_have_text("2")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert page.locator("#alerts li").first.bounding_box()["width"] < PHONE["width"]
    page.get_by_role("button", name="Acknowledge all").click()
    expect(page.locator(".tabs .badge")).to_be_hidden()


def test_the_page_says_so_when_it_is_cut_off(page, supervisor_of):
    page.goto(supervisor_of({"source": "/dev/video99"}).url)
    expect(page.locator("#verdict")).to_have_text("1 of 1 offline")
    page.route("**/api/**", lambda route: route.abort())
    page.reload()
    expect(page.locator("#verdict")).to_have_text("Not connected")
    page.unroute("**/api/**")
    expect(page.locator("#verdict")).to_have_text("1 of 1 offline")


def test_more_tabs_than_a_browser_has_connections_all_follow_the_site(
    browser, supervisor_of, event
):
    supervisor = supervisor_of({"source": "/dev/video99"})
    with browser.new_context() as shared:
        tabs = [shared.new_page() for _ in range(8)]
        for tab in tabs:
            # As in a tab that has long been hidden, where the alarm must still sound.
            tab.add_init_script("window.setTimeout = window.setInterval = () => 0")
            tab.goto(supervisor.url)
            expect(tab.get_by_text("No alerts yet")).to_be_visible()
        supervisor.store.append(event())
        for tab in tabs:
            expect(tab.locator("#alerts li.new")).to_have_count(1)
        tabs[-1].get_by_role("button", name="Acknowledge all").click()
        expect(tabs[0].locator("#alerts li.new")).to_have_count(0)


def test_a_picture_or_list_that_stops_coming_is_marked(page, supervisor_of, spot_clip, event):
    supervisor = supervisor_of({"source": spot_clip(shown=()), "loop": True})
    page.goto(supervisor.url)
    expect(page.locator("#verdict")).to_have_text("Watching")
    notices = (
        page.get_by_text("picture is out of date"),
        page.get_by_text("list of alerts does not"),
    )
    page.route("**/view", lambda route: route.abort())
    page.route("**/alerts?*", lambda route: route.abort())
    supervisor.store.append(event())
    for notice in notices:
        expect(notice).to_be_visible()
    page.unroute_all()
    for notice in notices:
        expect(notice).to_be_hidden()
    expect(page.locator("#alerts li")).to_have_count(1)
