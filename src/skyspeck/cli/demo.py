"""`skyspeck demo`."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from skyspeck.cli.messages import say
from skyspeck.cli.watch import Port, StopRequest, run_site
from skyspeck.core.settings import Settings


def demo(
    out: Annotated[
        Path, typer.Option(file_okay=False, help="The folder for the videos and the report.")
    ] = Path("skyspeck-demo"),
    live: Annotated[
        bool, typer.Option("--live", help="Watch simulated cameras in the console instead.")
    ] = False,
    port: Port = None,
) -> None:
    """Simulate a thermal and a colour clip, and find the drones in them."""
    from skyspeck import simulation
    from skyspeck.cli.run import Run
    from skyspeck.outputs.files.new_files import claim
    from skyspeck.outputs.files.video import save_scene

    say("The footage is simulated. The detectors and their weights are the real ones.", "bold")
    if live:
        _watch_simulated_site(out / "live", port)
    out.mkdir(parents=True, exist_ok=True)
    clips = []
    for name, scene in (
        ("simulated-thermal", simulation.thermal_scene()),
        ("simulated-colour", simulation.colour_scene()),
    ):
        clips += claim(out, name, ".mp4")
        save_scene(clips[-1], scene, quality=12)

    run = Run(Settings())
    (table_path,) = claim(out, "detections", ".csv")
    with table_path.open("w", encoding="utf-8", newline="") as table_file:
        run.process(run.find(clips), table_file, out)
    say(f"Annotated videos: {out / '*.skyspeck.mp4'}")
    say("On footage of your own: skyspeck detect clip.mp4 --out results")
    if run.problems:
        raise typer.Exit(1)


def _watch_simulated_site(folder: Path, port: int | None) -> NoReturn:
    stop = StopRequest()

    from skyspeck.live.config.site_file import read_site
    from skyspeck.live.demo import write_demo_site

    site_file = write_demo_site(folder)
    say(f"Site file: {site_file}")
    run_site(read_site(site_file), folder / "site-state", port, stop)
