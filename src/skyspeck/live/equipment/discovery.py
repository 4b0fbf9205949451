"""Finds ONVIF devices on the local networks, by WS-Discovery."""

import socket
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import unquote

import psutil

from skyspeck.core.errors import InputError
from skyspeck.live.equipment.inspection import device_url
from skyspeck.live.equipment.soap import NAMESPACES, parse, text

GROUP, LISTEN_S = ("239.255.255.250", 3702), 3.0
TYPES = "tds:Device", "dn:NetworkVideoTransmitter"
"""ONVIF's present and first device types. A device must match all of a probe, so each gets one."""
DISCOVERY = "http://schemas.xmlsoap.org/ws/2005/04/discovery"
PROBE = f"""<?xml version="1.0" encoding="UTF-8"?>
<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:d="{DISCOVERY}"
 xmlns:a="http://schemas.xmlsoap.org/ws/2004/08/addressing" xmlns:tds="{NAMESPACES["device"]}"
 xmlns:dn="http://www.onvif.org/ver10/network/wsdl"><s:Header>
<a:Action>{DISCOVERY}/Probe</a:Action><a:MessageID>urn:uuid:{{id}}</a:MessageID>
<a:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</a:To></s:Header>
<s:Body><d:Probe><d:Types>{{type}}</d:Types></d:Probe></s:Body></s:Envelope>"""


def discover() -> dict[str, str]:
    """The address and name of each device that answers a multicast, on every network card."""
    found: dict[str, str] = {}
    with ThreadPoolExecutor() as pool:
        for devices in pool.map(_search, network_cards()):
            found |= devices
    return dict(sorted(found.items()))


def network_cards() -> list[str]:
    """Cameras are often on a second network, which has no route and no name."""
    addresses = (x for card in psutil.net_if_addrs().values() for x in card)
    own = (x.address for x in addresses if x.family == socket.AF_INET)
    return [address for address in own if not address.startswith("127.")]


def _search(card: str) -> dict[str, str]:
    """The system's TTL of 1 keeps the probe on the card's own network."""
    found: dict[str, str] = {}
    with socket.socket(type=socket.SOCK_DGRAM) as udp, suppress(OSError):
        udp.bind((card, 0))
        udp.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(card))
        probes = [PROBE.format(id=uuid.uuid4(), type=kind).encode() for kind in TYPES]
        for probe in 2 * probes:  # A datagram can be lost.
            udp.sendto(probe, GROUP)
        deadline = time.monotonic() + LISTEN_S
        while (left_s := deadline - time.monotonic()) > 0:
            udp.settimeout(left_s)
            found |= _devices_in(udp.recv(65_535))
    return found


def _devices_in(datagram: bytes) -> dict[str, str]:
    found, answer = {}, parse(datagram)
    for match in () if answer is None else answer.iter("ProbeMatch"):
        urls = []
        for address in text(match, "XAddrs").split():
            with suppress(InputError):
                urls.append(device_url(address))
        scopes = dict(
            scope.split("/")[-2:] for scope in text(match, "Scopes").split() if "/" in scope
        )
        name = unquote(scopes.get("name") or scopes.get("hardware", ""))
        if urls:  # Cameras also list link-local addresses, which seldom can be reached.
            url = min(urls, key=lambda url: "//169.254." in url or "//[" in url)
            found[url] = "".join(filter(str.isprintable, name))
    return found
