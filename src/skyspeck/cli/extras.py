"""How to install an optional part that turns out to be missing."""

import re
import sys
from importlib.metadata import requires

MODULES_OF_EXTRA = {
    "cluster": {"ray"},
    "live": {
        *("apprise", "argon2", "fastapi", "httpx", "paho", "prometheus_client"),
        *("cryptography", "pydantic", "pydantic_core", "starlette", "urllib3", "uvicorn"),
    },
    "sapient": {"sapient_msg", "ulid"},
    "train": {"huggingface_hub", "onnx", "onnxscript", "safetensors", "torch"},
}


def advice_on_missing(module: str) -> str | None:
    """The command that installs a missing module's extra, or None if it is in no extra.

    The command names the extra's packages and not Skyspeck, so it needs no checkout, wheel or URL.
    """
    for extra, modules in MODULES_OF_EXTRA.items():
        if module.partition(".")[0] in modules:
            words = [sys.executable, "-m", "pip", "install", *_packages_of(extra)]
            # Double quotes are the kind that every shell knows.
            command = " ".join(f'"{w}"' if re.search(r"[^\w/\\:.-]", w) else w for w in words)
            return f"{module} is missing; to add the {extra} extra, run: {command}"
    return None


def _packages_of(extra: str) -> list[str]:
    lines = (line.partition(";") for line in requires("skyspeck") or ())
    return [name.strip() for name, _, marker in lines if re.search(rf"extra == .{extra}.", marker)]
