"""`skyspeck export`."""

from pathlib import Path
from typing import Annotated

import typer

from skyspeck.cli.messages import say
from skyspeck.cli.options import refuse_existing


def export(
    weights: Annotated[
        str, typer.Argument(help="A colour model or checkpoint in safetensors, or `shipped`.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="The ONNX file.", show_default="named after WEIGHTS"),
    ] = None,
    half: Annotated[bool, typer.Option("--half", help="Compute in FP16, for a GPU.")] = False,
    int8: Annotated[
        Path | None,
        typer.Option(
            metavar="DATA",
            help="Compute in INT8, calibrated on this data set's training split. Refused if that "
            "costs a point on its held-out split.",
        ),
    ] = None,
) -> None:
    """Write the colour network as ONNX, for pictures of any size."""
    if half and int8:
        raise typer.BadParameter("choose --half or --int8, not both")

    from skyspeck.training.visible import storage
    from skyspeck.training.visible.export import export_onnx

    stored = storage.load(storage.named(weights))
    beside = Path("visible") if weights == "shipped" else stored.path
    out = out or beside.with_suffix(".fp16.onnx" if half else ".int8.onnx" if int8 else ".onnx")
    refuse_existing(out)
    if int8:
        from skyspeck.training.visible.quantising import export_int8

        say(export_int8(stored.network(), out, int8))
    else:
        export_onnx(stored.network(), out, half=half)
    typer.echo(out)
