"""Whether a server that speaks TLS is the one that the user meant."""

import re
import selectors
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from skyspeck.core.errors import InputError
from skyspeck.sources.urls import Endpoint, origin_of, with_escaped_login

PORT_OF_SCHEME = {"https": 443, "rtsps": 322, "rtmps": 443}


class Trust(NamedTuple):
    """Which certificates to accept. By default, those from this computer's own authorities."""

    ca: Path | str | None = None
    """A PEM file of the authorities to believe instead."""
    fingerprint: str | None = None
    """The SHA-256 of the one certificate to accept, whatever its name and dates."""

    @property
    def authorities(self) -> str | None:
        """The file of authorities. FFmpeg's default path is that of the computer which built it."""
        return str(self.ca) if self.ca else ssl.get_default_verify_paths().cafile


def client_context(cafile: Path | str | None = None, cadata: str | None = None) -> ssl.SSLContext:
    """A context that trusts these authorities, or else this computer's, alike on every Python."""
    context = ssl.create_default_context(cafile=cafile, cadata=cadata)
    # The strict check, which is usual from Python 3.13, refuses what `openssl req -x509` makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The file may hold only an intermediate.
    return context


def is_tls(url: str) -> bool:
    return url.partition(":")[0].lower() in PORT_OF_SCHEME


@contextmanager
def checked(url: str, trust: Trust, timeout_s: float) -> Iterator[tuple[str, dict[str, str]]]:
    """The address and options with which FFmpeg talks to none but the trusted server.

    FFmpeg cannot pin a certificate, so for that it goes through a tunnel on this computer.
    """
    address = with_escaped_login(url)
    if not (trust.fingerprint and is_tls(url)):
        options = {"tls_verify": "1", "ca_file": trust.authorities}
        yield address, {name: value for name, value in options.items() if value}
        return
    scheme, _, place = origin_of(url).partition("://")
    with socket.create_server(("127.0.0.1", 0)) as entrance:
        entrance.settimeout(1)
        arguments = entrance, url, trust, timeout_s
        threading.Thread(target=_accept, args=arguments, daemon=True).start()
        near = f"127.0.0.1:{entrance.getsockname()[1]}"
        plain = re.sub(r"^.*?://([^@/]*@)?[^/?]*", rf"{scheme.lower()[:-1]}://\g<1>{near}", address)
        # A proxy that is no URL overrides one in the environment.
        yield plain, {"headers": f"Host: {place}\r\n", "http_proxy": "none", "tls_verify": "1"}


def refusal(url: str, trust: Trust, timeout_s: float) -> str | None:
    """What is wrong with the certificate, if anything. FFmpeg reports only an I/O error."""
    try:
        with _connect(url, timeout_s) as connection:
            shown = _fingerprint(connection)
        if trust.fingerprint:
            if shown == trust.fingerprint:
                return None
            cause = "is not the one whose fingerprint was given"
        else:
            try:
                connect_trusted(url, trust, timeout_s).close()
                return None
            except ssl.SSLCertVerificationError as error:
                cause = f"is not trusted ({error.verify_message.rstrip('.')})"
    except (OSError, ValueError):  # It cannot be reached, which FFmpeg does report.
        return None
    return (
        f"its certificate {cause}. If the camera's own settings show this one, write "
        f'fingerprint = "{shown}" for the camera, or give it as --fingerprint. '
        "For a certificate from your own authority, name that one's PEM file as ca, or --ca"
    )


def connect_trusted(url: str, trust: Trust, timeout_s: float) -> ssl.SSLSocket:
    """Connects to the trusted server. No data, and so no password, goes to any other."""
    if not trust.fingerprint:
        return _connect(url, timeout_s, client_context(trust.authorities))
    connection = _connect(url, timeout_s)
    if _fingerprint(connection) != trust.fingerprint:
        connection.close()
        raise ssl.SSLCertVerificationError("another certificate")
    return connection


def check_authorities(path: Path) -> Path:
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        cause = "holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"{path}: {cause}") from error
    return path


def _connect(url: str, timeout_s: float, context: ssl.SSLContext | None = None) -> ssl.SSLSocket:
    """Connects over TLS. Without a context, it accepts any certificate."""
    server = Endpoint.of(url)
    if context is None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_ciphers("DEFAULT")  # Python's own list leaves out those of older cameras.
    place = server.host, server.port or PORT_OF_SCHEME[server.scheme]
    with socket.create_connection(place, timeout_s) as plain:
        return context.wrap_socket(plain, server_hostname=server.host)


def _fingerprint(connection: ssl.SSLSocket) -> str:
    return sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()


def _accept(entrance: socket.socket, url: str, trust: Trust, timeout_s: float) -> None:
    while entrance.fileno() >= 0:
        with suppress(OSError):
            arguments = entrance.accept()[0], url, trust, timeout_s
            threading.Thread(target=_relay, args=arguments, daemon=True).start()


def _relay(near: socket.socket, url: str, trust: Trust, timeout_s: float) -> None:
    ends = selectors.DefaultSelector()
    with near, ends, suppress(OSError, ValueError), connect_trusted(url, trust, timeout_s) as far:
        ends.register(near, selectors.EVENT_READ, (near, far))
        ends.register(far, selectors.EVENT_READ, (far, near))
        while True:
            for end, other in (key.data for key, _ in ends.select()):
                end.setblocking(False)  # What has come may be TLS's own message, with no data.
                try:
                    data = end.recv(1 << 16)
                except ssl.SSLWantReadError:
                    continue
                finally:
                    end.settimeout(timeout_s if end is far else None)
                if not data:
                    return
                other.sendall(data)
