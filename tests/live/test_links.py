"""The links in messages lead to the console."""

import socket
from types import SimpleNamespace

import psutil

from skyspeck.live.config.site_file import read_site

OFFLINE = {"source": "/dev/video99"}
TOKEN = "token = 'a token of some length'"


def test_a_console_on_all_addresses_is_linked_by_its_network_card(site_file, monkeypatch):
    cards = {"lo": "127.0.0.1", "unplugged": "192.0.2.1", "lost": "169.254.0.9", "lan": "192.0.2.7"}
    addresses = {k: [SimpleNamespace(family=socket.AF_INET, address=x)] for k, x in cards.items()}
    states = {name: SimpleNamespace(isup=name != "unplugged") for name in cards}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: states)
    site = read_site(site_file(OFFLINE, more=f"[console]\nlisten = '0.0.0.0'\n{TOKEN}"))
    assert site.console_address == "http://192.0.2.7:8470/"


def test_the_linked_name_is_served_once_people_must_sign_in(supervisor_of, tmp_path):
    supervisor = supervisor_of(OFFLINE, more="console_url = 'https://Console.example'")
    assert supervisor.web.get("", headers={"Host": "console.example"}).status_code == 403
    assert "until it has a token or a user" in str(supervisor.problems())
    path = tmp_path / "site.toml"
    path.write_text(path.read_text().replace("port = 0", f"port = 0\n{TOKEN}"))
    supervisor.reload()
    assert supervisor.web.get("", headers={"Host": "console.example"}).status_code == 200
    assert supervisor.web.get("", headers={"Host": "other.example"}).status_code == 403
    assert "console_url" not in str(supervisor.problems())


def test_links_keep_the_port_on_which_the_console_listens(supervisor_of, tmp_path):
    supervisor, path = supervisor_of(OFFLINE), tmp_path / "site.toml"
    before = supervisor.site.console_address
    path.write_text(path.read_text().replace("port = 0", "port = 8471"))
    supervisor.reload()
    assert supervisor.site.console_address == before != read_site(path).console_address
