"""Decoding on a GPU or a media engine, which is used only when it is named."""

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from skyspeck.core.errors import InputError


def accelerator(name: str) -> HWAccel:
    """`name` is FFmpeg's, as in `cuda`, and may have a device after it, as in `cuda:1`.

    It never falls back on the processor, which a site that names it has not the time for.
    """
    kind, _, device = name.partition(":")
    if kind not in (known := hwdevices_available()):
        raise InputError(
            f"decoder {kind} is not in this PyAV, which has {', '.join(known) or 'none'}"
        )
    if kind == "cuda" and device and not device.isdecimal():
        raise InputError(f"decoder {name}: a GPU is named by its number, as in cuda:1")
    return HWAccel(kind, device or None, allow_software_fallback=False)


def try_accelerator(name: str) -> None:
    """Starts the decoder alone, since with a camera its failure would look like the camera's."""
    try:
        is_started = av.CodecContext.create("h264", "r", accelerator(name)).is_hwaccel
    except av.FFmpegError as error:
        raise InputError(
            f"decoder {name} does not start ({error.strerror}); check the device and its driver, "
            "or leave the decoder out"
        ) from None
    if not is_started:
        raise InputError(f"decoder {name} does not start: PyAV cannot decode H.264 through it")
