"""Signs that a file was cut short, in the formats of which FFmpeg reads as much as is there."""

import struct
from pathlib import Path
from uuid import UUID

SEARCHED_BYTES = 1 << 20

START_CODE, PACK_HEADER = b"\0\0\1", b"\0\0\1\xba"
FIRST_SIZED_PACKET = 0xBB
"""From this stream id on, a packet of a program stream states its own length."""
PACKET_HEADER_BYTES, MPEG1_PACK_BYTES, MPEG2_PACK_BYTES = 6, 12, 14

ASF_FILE_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
ASF_SIZE_AND_FLAGS = struct.Struct("<24xQ40xI")
ASF_BROADCAST = 1
"""The flag of a file whose size was not known when its header was written."""


def lacks_stated_bytes(path: Path, format_name: str) -> bool:
    """Whether a WMV or MPEG-PS file ends sooner than its own headers say that it will."""
    if format_name not in ("asf", "mpeg") or not path.is_file():
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        if format_name == "asf":
            return size < _stated_asf_size(file.read(SEARCHED_BYTES))
        file.seek(max(size - SEARCHED_BYTES, 0))
        return _ends_inside_a_packet(file.read())


def _stated_asf_size(head: bytes) -> int:
    properties = head.partition(ASF_FILE_PROPERTIES)[2]
    if len(properties) < ASF_SIZE_AND_FLAGS.size:
        return 0
    size, flags = ASF_SIZE_AND_FLAGS.unpack_from(properties)
    return 0 if flags & ASF_BROADCAST else int(size)


def _ends_inside_a_packet(tail: bytes) -> bool:
    """Steps through the packets of a program stream's last pack (ISO/IEC 13818-1, 2.5.3)."""
    start = tail.rfind(PACK_HEADER)
    if start < 0:
        return False
    if len(tail) - start < MPEG2_PACK_BYTES:
        return True
    is_mpeg2, stuffing = tail[start + 4] >> 6 == 1, tail[start + 13] & 0b111
    start += MPEG2_PACK_BYTES + stuffing if is_mpeg2 else MPEG1_PACK_BYTES
    while True:
        header = tail[start : start + PACKET_HEADER_BYTES]
        if header[:3] != START_CODE or header[3:4] < bytes([FIRST_SIZED_PACKET]):
            return start > len(tail)
        start += PACKET_HEADER_BYTES + int.from_bytes(header[4:])
