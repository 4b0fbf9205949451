"""`skyspeck setup`."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from skyspeck.cli.messages import counted, say, say_error
from skyspeck.core.errors import InputError, LoginError
from skyspeck.core.settings import Sensor, tidy_fingerprint

if TYPE_CHECKING:
    from skyspeck.live.equipment.inspection import Inspection
    from skyspeck.live.equipment.new_site import Login, NewCamera
    from skyspeck.sources.certificates import Trust

VARIABLE = "CAMERA_PASSWORD"
MOST_LOGINS = 3
"""Cameras lock an account after about five wrong logins."""


def setup(
    addresses: Annotated[
        list[str] | None,
        Argument(metavar="ADDRESS", help="Each camera's or recorder's host, with any port."),
    ] = None,
    discover: Annotated[
        bool, Option("--discover", help="Look for cameras on the local networks, by multicast.")
    ] = False,
    user: Annotated[
        str | None,
        Option(help=f"The ONVIF user. The password is asked for, unless {VARIABLE} is set."),
    ] = None,
    out: Annotated[Path, Option(dir_okay=False, help="The site file to write.")] = Path(
        "site.toml"
    ),
    sensor: Annotated[
        Sensor | None, Option(help="The cameras' kind.", show_default="chosen from the pictures")
    ] = None,
    ca: Annotated[
        Path | None, Option(help="A PEM file of the authority behind the cameras' certificates.")
    ] = None,
    fingerprint: Annotated[
        str | None, Option(metavar="SHA256", help="Accept this certificate, and no other.")
    ] = None,
    bench: Annotated[bool, Option(help="Measure whether this machine carries them.")] = True,
) -> None:
    """Write a site file for ONVIF cameras, and check their settings."""
    if not (addresses or discover):
        raise typer.BadParameter("give a camera's address, or --discover to look for cameras")
    if out.exists():
        raise InputError(f"{out}: exists already; give --out a new name, and copy its cameras over")
    if not out.absolute().parent.is_dir():
        raise InputError(f"{out.parent}: no such folder")

    from skyspeck.live.equipment.inspection import device_url
    from skyspeck.live.equipment.new_site import site_text
    from skyspeck.sources.certificates import Trust, check_authorities

    try:
        trust = Trust(ca and check_authorities(ca), fingerprint and tidy_fingerprint(fingerprint))
    except ValueError as error:
        raise InputError(str(error)) from None
    urls = list(dict.fromkeys([*map(device_url, addresses or ()), *(_found() if discover else ())]))
    logins = Logins(user)
    tried = [
        camera
        for number, url in enumerate(urls, 1)
        for camera in _cameras_at(url, f"Camera {number}", logins, trust, sensor)
    ]
    cameras = [camera for camera in tried if camera]
    if not cameras:
        raise InputError("no camera worked, so no site file was written")
    with out.open("x", encoding="utf-8") as file:
        file.write(site_text(cameras))
    say(f"Wrote {out}, with {counted(len(cameras), 'camera')}.", "bold")
    say("ONVIF hides smart codecs (H.264+, Zipstream) and most 3D noise filters: turn them off.")
    for variable in dict.fromkeys(x.login.variable for x in cameras if x.login.user):
        names = ", ".join(x.name for x in cameras if x.login.variable == variable)
        say(f"Set the environment variable {variable} to the password of {names}.")
    say(f"Then run: skyspeck watch {out}")
    if bench:
        _measure_machine(cameras)
    if None in tried:
        raise typer.Exit(1)


def _found() -> list[str]:
    """Looks for cameras, and asks which to take, since each that is taken is sent the login."""
    from skyspeck.live.equipment.discovery import discover

    say("Looking for cameras...", "dim")
    if not (found := discover()):
        raise InputError("no camera answered; a router does not pass the search, so give addresses")
    for number, (url, name) in enumerate(found.items(), 1):
        say(f"{number:3}  {url}  {name}")
    while True:
        answer = typer.prompt("Which are yours? Give their numbers, or all", err=True)
        with suppress(ValueError, KeyError):
            listed = dict(enumerate(found, 1))
            numbers = (
                listed if answer.strip().lower() == "all" else answer.replace(",", " ").split()
            )
            return [listed[int(number)] for number in numbers]


class Logins:
    """Tries the login that last worked, and at a terminal asks for another."""

    def __init__(self, user: str | None) -> None:
        self._latest = self._ask(user, os.environ.get(VARIABLE))
        self._variables: dict[str, str] = {}

    def inspect(self, url: str, trust: "Trust") -> "tuple[Inspection, Login]":
        from skyspeck.live.equipment.inspection import inspect
        from skyspeck.live.equipment.new_site import Login

        user, password = self._latest
        for tries_left in reversed(range(MOST_LOGINS)):
            try:
                inspection = inspect(url, user, password, trust)
                break
            except LoginError as error:
                if not (tries_left and sys.stdin.isatty()):
                    raise
                say(f"{url}: {error}", "yellow")
                user, password = self._ask(None, None)
        self._latest = user, password
        fresh = f"{VARIABLE}_{len(self._variables) + 1}" if self._variables else VARIABLE
        return inspection, Login(user, password, self._variables.setdefault(password, fresh))

    @staticmethod
    def _ask(user: str | None, password: str | None) -> tuple[str, str]:
        if user is None:
            user = typer.prompt("User", "admin", err=True)
        if password is None and user:
            password = typer.prompt("Password", "", hide_input=True, show_default=False, err=True)
        return user, password or ""


def _cameras_at(
    url: str, stem: str, logins: Logins, trust: "Trust", sensor: Sensor | None
) -> "Iterator[NewCamera | None]":
    """Each camera of the device at this address, or None for one that fails."""
    from skyspeck.live.equipment.new_site import NewCamera, try_stream

    try:
        (model, channels, clock_complaint), login = logins.inspect(url, trust)
    except InputError as error:
        say_error(f"{url}: {error}")
        yield None
        return
    if clock_complaint:
        say(f"{url}: {clock_complaint}", "yellow")
    for number, channel in enumerate(channels, 1):
        name = f"{stem}-{number}" if channels[1:] else stem
        try:
            seen, (width, height) = try_stream(channel, login, trust)
        except InputError as error:
            say_error(f"{name} at {url}: {error}")
            yield None
            continue
        say(f"{name}: {model} at {url} gave a {sensor or seen} picture of {width}×{height}")
        for warning in channel.warnings:
            say(f"{name}: {warning}", "yellow")
        channel = channel._replace(size_wh=(width, height))
        yield NewCamera(name, model, url, login, trust, channel, sensor or seen)


def _measure_machine(cameras: "list[NewCamera]") -> None:
    from skyspeck.live.equipment.new_site import share_of_machine

    say("Measuring this machine on simulated scenes...", "dim")
    if (share := share_of_machine(cameras)) <= 1:
        say(f"This machine carries the site, which takes {share:.0%} of what it can give.", "green")
    else:
        say(
            f"This machine is too slow: the site needs {share:.1f} times what it can give, so "
            "frames would be dropped. Lower the frame rates, or share the cameras among machines.",
            "red",
        )
