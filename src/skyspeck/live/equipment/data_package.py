"""The ZIP file in which a TAK server hands a client its address and certificates."""

import io
import re
import zipfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from skyspeck.core.errors import InputError

LARGEST_BYTES = 10_000_000
"""The limit on settings and certificates together. Maps and plug-ins are not read."""


class KeyStore(NamedTuple):
    """A PKCS #12 file."""

    name: str
    contents: bytes
    password: str


class DataPackage(NamedTuple):
    url: str
    authority: KeyStore | None
    client: KeyStore | None


def read_package(path: Path) -> DataPackage:
    """Nothing is unpacked to the disk. Of several servers, the first is taken."""
    try:
        files = _files(path)
        entries = {
            entry.get("key"): (entry.text or "").strip()
            for name, contents in files.items()
            if name.endswith(".pref")
            for entry in ElementTree.fromstring(contents.strip()).iter("entry")
        }
    except InputError:
        raise
    except Exception as error:  # Each kind of compression and encoding has errors of its own.
        raise InputError(f"{path}: cannot be read as a TAK data package: {error}") from None

    def entry(key: str) -> str:
        return entries.get(f"{key}0") or entries.get(key, "")

    def key_store(location: str, password: str) -> KeyStore | None:
        if not (name := _base_name(entry(location))):
            return None
        if name not in files:
            raise InputError(f"{path}: its settings name {name}, which it does not hold")
        return KeyStore(f"{path}: {name}", files[name], entry(password))

    if not (server := re.fullmatch(r"(.+:\d+):(ssl|tls|tcp|udp)", entry("connectString"), re.I)):
        raise InputError(f"{path}: names no server to connect to by SSL, TCP or UDP")
    url = f"{server[2].lower().replace('ssl', 'tls')}://{server[1]}"
    client = key_store("certificateLocation", "clientPassword")
    return DataPackage(url, key_store("caLocation", "caPassword"), client)


def _files(path: Path) -> dict[str, bytes]:
    """Some servers put the package inside another."""
    files, archives, size = {}, [zipfile.ZipFile(path)], 0
    with archives[0]:
        for archive in archives:
            for member in archive.infolist():
                name = _base_name(member.filename)
                is_inner = name.endswith(".zip") and archive is archives[0]
                if name.startswith("._") or not (is_inner or name.endswith((".pref", ".p12"))):
                    continue
                if (size := size + member.file_size) > LARGEST_BYTES:
                    raise InputError(f"{path}: its settings are larger than the limit of 10 MB")
                files[name] = archive.read(member)
                if is_inner:
                    archives.append(zipfile.ZipFile(io.BytesIO(files[name])))
    return files


def _base_name(location: str) -> str:
    """The settings give the place where a phone would keep the file."""
    return re.split(r"[/\\]", location)[-1].lower()
