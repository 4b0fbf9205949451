"""Each way in which users search a video, as contenders that give the seconds for a frame."""

from pathlib import Path
from tempfile import TemporaryDirectory

from timing import Contenders, cost_of_command, seconds_a_frame

import skyspeck
from skyspeck.sources import read_frames
from skyspeck.sources.video import count_frames


def in_python(video: Path, sensor: str) -> Contenders:
    """The start is left out."""

    def frames():
        return read_frames(video, colour=sensor == "visible")

    return {
        "Decoding alone": lambda: seconds_a_frame(frames()),
        "skyspeck.detect": lambda: seconds_a_frame(skyspeck.detect(video, sensor=sensor)),
        "CameraPipeline.update": lambda: seconds_a_frame(
            map(skyspeck.CameraPipeline(sensor).update, frames())
        ),
    }


def as_commands(video: Path, sensor: str) -> Contenders:
    """From the start of the process to its end. `eval` needs labels beside the video."""

    def command(name: str, *options: str) -> float:
        with TemporaryDirectory() as folder:
            for path in video, video.with_suffix(".csv"):
                Path(folder, path.name).symlink_to(path.resolve())
            given = folder if name == "eval" else video
            options = [option.format(folder) for option in options]
            seconds, _ = cost_of_command(name, given, "--sensor", sensor, *options)
        return seconds / count_frames(video)

    contenders = {
        "skyspeck detect": lambda: command("detect"),
        "skyspeck detect --out": lambda: command("detect", "--out", "{}/out"),
    }
    if video.with_suffix(".csv").exists():
        contenders["skyspeck eval"] = lambda: command("eval")
    return contenders
