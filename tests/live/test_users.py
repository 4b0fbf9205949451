import os
import subprocess
import sys
from itertools import islice

import pytest
from argon2 import PasswordHasher

from skyspeck.core.errors import InputError
from skyspeck.live.config.console import ConsoleConfig
from skyspeck.live.config.site_file import read_site
from skyspeck.live.console import access
from skyspeck.live.console.access import Access

CAMERA = {"source": "/dev/video99"}
PASSWORD, TOKEN = "café at night", "a token of some length"
ROLES = "viewer", "guard", "administrator"


def user(name, role, password=PASSWORD):
    quick = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
    return {"name": name, "role": role, "password_hash": quick.hash(password)}


def tables(*users):
    return "".join(
        "[[console.user]]\n" + "".join(f"{key} = '{value}'\n" for key, value in each.items())
        for each in users
    )


@pytest.fixture
def supervisor(supervisor_of):
    users = tables(*(user(f"The {role}", role) for role in ROLES))
    return supervisor_of(CAMERA, console=f"token = '{TOKEN}'\n{users}", running=False)


def sign_in(web, name, password=PASSWORD):
    return web.post("api/sign-in", json={"name": name, "password": password}).status_code


def test_each_role_may_do_its_own_part(supervisor):
    web = supervisor.web
    paths = web.get("api/openapi.json", headers={"Authorization": f"Bearer {TOKEN}"}).json()[
        "paths"
    ]
    routes = {f"{method} {path}" for path, methods in paths.items() for method in methods}
    routes -= {"get /api/status/stream", "post /api/sign-in", "delete /api/session"}
    refused = {}
    for role in ROLES:
        assert sign_in(web, f"The {role}") == 204
        refused[role] = {x for x in routes if web.request(*x.split()).status_code == 403}
    changes = {route for route in routes if not route.startswith("get")} - {"post /api/session"}
    exports = {"get /api/audit", "get /api/incidents/{incident_id}/evidence.zip"}
    drawings = {"put /api/cameras/{camera_id}/zones", "post /api/areas", "delete /api/areas"}
    assert refused == {
        "viewer": changes | exports,
        "guard": drawings | {"post /api/reload", "get /api/audit"},
        "administrator": set(),
    }


def test_a_user_cannot_trade_a_session_for_the_cookie_of_the_token(supervisor):
    sign_in(supervisor.web, "The viewer")
    assert "Set-Cookie" not in supervisor.web.post("api/session").headers


def test_the_log_names_who_acted_until_they_sign_out(supervisor, event):
    web, alert = supervisor.web, event()
    supervisor.store.append(alert)
    assert sign_in(web, " the  GUARD", "cafe\u0301 at night") == 204
    web.put(f"api/incidents/{alert['id']}/mark", json={"mark": "bird"}).raise_for_status()
    incident = web.get(f"api/incidents/{alert['id']}").json()
    assert [(x["user"], x["action"], x["detail"]) for x in incident["log"]] == [
        ("The guard", "acknowledged", None),
        ("The guard", "marked", "bird"),
    ]
    cookies = dict(web.cookies)
    web.delete("api/session").raise_for_status()
    assert supervisor.store.audit(1)[0][2:4] == ("The guard", "signed out")
    web.cookies.update(cookies)
    assert web.get("api/status").status_code == 401


def test_attempts_are_limited_for_a_while(supervisor, monkeypatch):
    web = supervisor.web
    for name in ("The guard", "a password in the wrong field"):
        assert [sign_in(web, name, "wrong") for _ in range(6)] == [401] * 5 + [429]
    assert (sign_in(web, "The guard"), sign_in(web, "The viewer")) == (429, 204)
    assert "wrong field" not in str(supervisor.store.audit(100))
    monkeypatch.setattr(access, "ATTEMPTS_SPAN_S", 0)
    assert sign_in(web, "The guard") == 204


def test_a_session_outlasts_a_restart_but_not_a_new_password(store):
    config = ConsoleConfig(user=[user("Gate", "guard")])
    first = Access(lambda: config, store)
    key = first.sign_in("Gate", PASSWORD, "here")
    again, cookies = Access(lambda: config, store), {first.cookie_name: key}
    assert again.user_of("", cookies) == ("Gate", "guard")
    assert key not in str(store.recall("sessions"))
    config = ConsoleConfig(user=[user("Gate", "guard", "another password")])
    assert again.user_of("", cookies) is None


def test_a_reload_cannot_open_a_console_that_serves_the_network(store):
    config = ConsoleConfig(listen="0.0.0.0", token=TOKEN)
    guarded = Access(lambda: config, store)
    config = ConsoleConfig()
    assert guarded.user_of("", {}) is None


@pytest.mark.parametrize(
    ("more", "complaint"),
    [
        (tables({"name": "A", "role": "guard", "password_hash": "hunter22"}), "not a password"),
        (tables(user("Gate", "guard"), user("gate", "viewer")), "is taken"),
        (tables(user("A", "guard") | {"password": "hunter22"}), "did you mean password_hash"),
        ("[console.map]\ntiles = 'https://a.example; script-src */{z}'", "expected a URL"),
        ("[console.map]\nplan = 'site.toml'", "go together"),
    ],
    ids=range(5),
)
def test_a_faulty_console_table_is_named(site_file, more, complaint):
    with pytest.raises(InputError, match=complaint) as fault:
        read_site(site_file(CAMERA, more=more))
    assert "hunter22" not in str(fault.value)


def test_the_command_prints_a_table_that_signs_in(site_file, store):
    name, command = 'Gate "B"', [sys.executable, "-m", "skyspeck", "user"]
    printed = subprocess.run(
        [*command, name, "--role", "viewer"],
        input=f"{PASSWORD}\r\n".encode(),
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        check=True,
    )
    site = read_site(site_file(CAMERA, more=printed.stdout.decode()))
    assert site.console.user[0].role == "viewer"
    assert Access(lambda: site.console, store).sign_in(name, PASSWORD, "here")


def test_a_stream_of_statuses_ends_with_its_session(supervisor):
    web = supervisor.web
    sign_in(web, "The viewer")
    with web.stream("GET", "api/status/stream") as reply:
        statuses = filter(None, reply.iter_lines())
        assert next(statuses).startswith("data:")
        web.delete("api/session").raise_for_status()
        assert len(list(islice(statuses, 30))) < 30


@pytest.mark.parametrize("by_restart", [False, True])
def test_an_ended_session_stays_ended_when_its_user_is_put_back(
    supervisor_of, site_file, by_restart
):
    stays, leaves = tables(user("Stays", "guard")), tables(user("Leaves", "guard"))
    supervisor, cookies = supervisor_of(CAMERA, console=stays + leaves), {}
    for name in ("Stays", "Leaves"):
        sign_in(supervisor.web, name)
        cookies[name] = {"Cookie": "=".join(*supervisor.web.cookies.items())}
    for users in (stays, stays + leaves):
        if by_restart:
            supervisor.stop()
            supervisor = supervisor_of(CAMERA, console=users)
        else:
            site_file(CAMERA, more=users)
            supervisor.reload()
    answers = [supervisor.web.get("api/status", headers=x).status_code for x in cookies.values()]
    assert answers == [200, 401]


def wrong_password_from(supervisor, forwarded):
    credentials = {"name": "Gate", "password": "wrong"}
    headers = {"X-Forwarded-For": forwarded}
    reply = supervisor.web.post("api/sign-in", json=credentials, headers=headers)
    return reply.status_code, supervisor.store.audit(1)[0].detail


def test_a_forwarded_address_from_a_stranger_is_not_believed(supervisor_of):
    supervisor = supervisor_of(CAMERA, console=tables(user("Gate", "guard")), running=False)
    answers = [wrong_password_from(supervisor, f"192.0.2.{n}") for n in range(6)]
    assert answers == [(401, "from 127.0.0.1")] * 5 + [(429, "from 127.0.0.1")]


def test_a_named_proxy_gives_the_address_that_it_saw_and_no_text(supervisor_of):
    console = f"proxy = ['127.0.0.1', '10.0.0.0/8']\n{tables(user('Gate', 'guard'))}"
    supervisor = supervisor_of(CAMERA, console=console, running=False)
    for forwarded, address in {
        "198.51.100.9, 192.0.2.1, 10.1.1.1": "192.0.2.1",
        "192.0.2.2:5000": "192.0.2.2",
        "[2001:db8::1]:5000": "2001:db8::1",
        "fe80::1%the manager": "fe80::1",
        "192.0.2.3, the manager": "127.0.0.1",
    }.items():
        assert wrong_password_from(supervisor, forwarded) == (401, f"from {address}")
