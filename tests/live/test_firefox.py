"""Playwright cannot drive a released Firefox, so this speaks Firefox's own Marionette protocol."""

import json
import socket
import subprocess
from contextlib import closing

import pytest
from live_rig import LOOPBACK, find_program, wait_for

PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "fission.autostart": False}


class Firefox:
    def __init__(self, port):
        self._stream = socket.create_connection((LOOPBACK, port), 120).makefile("rwb")
        self._read()
        self.ask("WebDriver:NewSession")

    def ask(self, command, **parameters):
        message = json.dumps([0, 1, command, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._read()
        assert error is None, error["message"]
        return (result or {}).get("value")

    def of(self, selector, expression="x.innerText"):
        """The expression's value for the element `x`, or None if there is no such element."""
        script = f"const x = document.querySelector(arguments[0]); return x && ({expression})"
        return self.ask("WebDriver:ExecuteScript", script=script, args=[selector])

    def click(self, selector):
        when_ready = "x.checkVisibility() && !x.closest('.shielded') && x"
        (element,) = wait_for(lambda: self.of(selector, when_ready)).values()
        self.ask("WebDriver:ElementClick", id=element)

    def close(self):
        self._stream.close()

    def _read(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))


@pytest.fixture
def firefox(tmp_path):
    program = find_program("firefox-esr") or pytest.skip("needs apt-get install firefox-esr")
    (profile := tmp_path / "profile").mkdir()
    lines = (f'user_pref("{key}", {json.dumps(value)});\n' for key, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command) as process:
        try:
            port = profile / "MarionetteActivePort"
            wait_for(lambda: port.exists() and port.read_text())
            with closing(Firefox(int(port.read_text()))) as driven:
                yield driven
        finally:
            process.terminate()


def test_the_console_works_in_firefox_on_a_desk_and_a_phone(
    firefox, supervisor_of, spot_clip, tmp_path
):
    aim = {"latitude": 51.5, "longitude": -0.25, "heading": 0, "field_of_view": 40}
    supervisor = supervisor_of({"source": spot_clip(shown=range(10, 60))} | aim)
    alert, *_ = wait_for(lambda: supervisor.events("alert"))
    wait_for(supervisor.archive.folder(alert["id"]).clip.exists)
    firefox.ask("WebDriver:Navigate", url=supervisor.url)
    wait_for(lambda: firefox.of("#incidents b") == "Identified drone")
    assert "blocked" in firefox.of("#sound")

    # Firefox makes no window narrower than 500 px, which has a phone's layout all the same.
    for width, height, mark in ((1500, 1000, "bird"), (500, 820, "drone")):
        firefox.ask("WebDriver:SetWindowRect", width=width, height=height)
        wait_for(lambda wide=width > 860: firefox.of("body", "innerWidth > 860") == wide)
        for view, selector, text in (
            ("site", "#switches", "Armed"),
            ("map", "#map", "North"),
            ("history", "#found", "1 incident"),
        ):
            firefox.click(f".tabs [data-view={view}]")
            wait_for(lambda x=selector, text=text: text in firefox.of(x))
            assert firefox.of(f"#{view}-view", "x.scrollWidth <= x.clientWidth")
        firefox.click("#results .open")
        wait_for(lambda: firefox.of("video", "x.videoWidth === 80 && x.currentTime > 0.5"))
        wait_for(lambda: firefox.of(".transport input", "x.valueAsNumber > 0.5"))
        firefox.click(f"[data-mark={mark}]")
        wait_for(lambda mark=mark: supervisor.store.verdicts() == {alert["id"]: mark})
        firefox.click("#incident-dialog .close")
