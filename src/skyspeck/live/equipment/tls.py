"""An outlet's certificates, from PEM files, from .p12 files or from a TAK data package."""

import secrets
import ssl
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    PrivateFormat,
    pkcs12,
)

from skyspeck.core.errors import InputError
from skyspeck.live.config.publishers import OutletConfig
from skyspeck.live.equipment.data_package import DataPackage, KeyStore
from skyspeck.sources.certificates import client_context

USUAL_PASSWORD = "atakatak"
"""What TAK servers protect their files with, unless they are told otherwise."""


def tls_of(connection: OutletConfig, package: DataPackage | None = None) -> ssl.SSLContext:
    """The site file's own keys go before the package's."""
    authority = _key_store(connection.ca, connection.ca_password or connection.key_password)
    client = _key_store(connection.certificate, connection.key_password)
    if package:
        authority = authority if connection.ca else package.authority
        client = client if connection.certificate else package.client
        if package.url.startswith("tls:") and not (client or connection.certificate):
            raise InputError(
                "the TAK data package is one for enrolment, and holds no client certificate: "
                "ask for a package with one, or give a .p12 file as certificate"
            )
    if authority:
        context = client_context(cadata=_chain(authority, "ca_password").decode())
    else:
        try:
            context = client_context(connection.ca)
        except ssl.SSLError as error:
            raise InputError(f"{connection.ca}: not a certificate in PEM form") from error
    if client:
        _present(client, context)
    elif connection.certificate:
        try:
            context.load_cert_chain(connection.certificate, connection.key, connection.key_password)
        except ssl.SSLError as error:
            raise InputError(
                f"{connection.certificate}: not a PEM certificate that fits key and key_password"
            ) from error
    return context


def _key_store(path: Path | None, password: str) -> KeyStore | None:
    if path and path.suffix.lower() in (".p12", ".pfx"):
        return KeyStore(str(path), path.read_bytes(), password)
    return None


def _opened(store: KeyStore, key: str) -> pkcs12.PKCS12KeyAndCertificates:
    for password in (store.password, USUAL_PASSWORD):
        with suppress(ValueError):
            return pkcs12.load_pkcs12(store.contents, password.encode() or None)
    raise InputError(f"{store.name}: not a .p12 file, or {key} is not its password")


def _chain(store: KeyStore, key: str) -> bytes:
    opened = _opened(store, key)
    certificates = [x.certificate for x in (opened.cert, *opened.additional_certs) if x]
    if not certificates:
        raise InputError(f"{store.name}: holds no certificate")
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates)


def _present(client: KeyStore, context: ssl.SSLContext) -> None:
    """OpenSSL takes a key only from a file, so it is written under a password that nobody has."""
    if not (key := _opened(client, "key_password").key):
        raise InputError(f"{client.name}: holds no key; if it is the trust store, give it as ca")
    password = secrets.token_hex().encode()
    locked = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password))
    with TemporaryDirectory() as folder:
        (path := Path(folder, "client.pem")).write_bytes(locked + _chain(client, "key_password"))
        context.load_cert_chain(path, password=password)
