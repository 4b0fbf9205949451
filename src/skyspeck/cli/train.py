"""`skyspeck train`."""

import logging
from pathlib import Path
from typing import Annotated, Literal

import typer

from skyspeck.cli.messages import stage_bar
from skyspeck.cli.train_companions import judge, searcher
from skyspeck.training.visible.options import Architecture, BoxLossName, Options, RecipeName

NETWORK = "Network"

Validate = Annotated[
    bool, typer.Option(help="End with a score on the val split, or on footage that is held back.")
]


def thermal(
    data: Annotated[list[Path], typer.Argument(help="Data sets of labelled footage.")],
    out: Annotated[Path, typer.Option(help="The folder that gets model.onnx.")],
    hours: Annotated[float | None, typer.Option(min=0, help="Stop in time for this.")] = None,
    recipe: Annotated[Literal["default", "paper"], typer.Option(help="The method.")] = "default",
    weights: Annotated[
        str | None, typer.Option(metavar="FILE", help="Fine-tune a model.onnx, or `shipped`.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    target_sizes: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="MIN MAX", help="Keep only frames with drones of so many pixels."),
    ] = None,
    validate: Validate = True,
) -> None:
    """Train the thermal detector on labelled video or frame folders."""
    from skyspeck.runtime.models import named_file
    from skyspeck.training.inputs import footage_of, new_model_folder
    from skyspeck.training.thermal.paper import train_paper
    from skyspeck.training.thermal.recipe import train_thermal
    from skyspeck.training.validation import open_for_training, report_scores

    if recipe == "paper" and weights is not None:
        raise typer.BadParameter("the paper's recipe starts from its own filters, not --weights")
    opened = [open_for_training(root, target_sizes, validate=validate) for root in data]
    data_sets = [footage_of(one.train) for one in opened]
    new_model_folder(out)
    start = named_file(weights, "thermal.onnx") if weights else None
    with stage_bar() as show:
        if recipe == "paper":
            sequences = [sequence for data_set in data_sets for sequence in data_set]
            model = train_paper(sequences, out, hours=hours, seed=seed, on_progress=show)
        else:
            model = train_thermal(
                data_sets, out, hours=hours, weights=start, seed=seed, on_progress=show
            )
    report_scores(opened, model, "thermal", recipe)
    print(model)


def visible(
    data: Annotated[
        list[Path], typer.Argument(help="Pascal VOC, YOLO or COCO data sets, or labelled video.")
    ],
    out: Annotated[Path, typer.Option(help="Folder for model.onnx, checkpoints and curves.")],
    hours: Annotated[
        float | None,
        typer.Option(help="Time for the whole run.", show_default="1; for the paper, 200 epochs"),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Stop after this many batches.")] = None,
    recipe: Annotated[RecipeName, typer.Option(help="Ours, or as published.")] = "default",
    weights: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Fine-tune a model.safetensors, or `shipped`."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint in --out.")
    ] = False,
    batch: Annotated[
        int | None,
        typer.Option(help="Images a step and process.", show_default="6; for the paper, 8"),
    ] = None,
    device: Annotated[
        Literal["cpu", "cuda"] | None, typer.Option(show_default="CUDA if there is one")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    validate: Validate = True,
    box_loss: Annotated[BoxLossName, typer.Option(rich_help_panel=NETWORK)] = "wiou",
    scsa_blocks: Annotated[bool, typer.Option(rich_help_panel=NETWORK)] = True,
    scsa_head: Annotated[bool, typer.Option(rich_help_panel=NETWORK)] = True,
    p2_head: Annotated[bool, typer.Option(rich_help_panel=NETWORK)] = True,
    dysample: Annotated[bool, typer.Option(rich_help_panel=NETWORK)] = True,
    dysample_groups: Annotated[int, typer.Option(rich_help_panel=NETWORK)] = 4,
    dysample_range: Annotated[float, typer.Option(min=0, rich_help_panel=NETWORK)] = 0.25,
) -> None:
    """Train the colour detector, or adapt the shipped one to your own pictures."""
    from skyspeck.training.visible import ranks, storage
    from skyspeck.training.visible.trainer import train

    options = Options(
        data=tuple(data),
        out=out,
        recipe=recipe,
        hours=hours,
        steps=steps,
        weights=storage.named(weights) if weights else None,
        resume=resume,
        architecture=Architecture(
            scsa_blocks, scsa_head, dysample, p2_head, dysample_groups, dysample_range
        ),
        box_loss=box_loss,
        batch=batch,
        device=device,
        seed=seed,
        validate=validate,
    )
    if ranks.rank() > 0:  # Under torchrun, the first process speaks for all.
        logging.disable(logging.WARNING)
        train(options)
        return
    with stage_bar() as show:
        model = train(options, show)
    typer.echo(model)


def tracks(
    data: Annotated[list[Path], typer.Argument(help="Labelled video, thermal or colour.")],
    out: Annotated[Path, typer.Option(help="The folder that gets model.onnx.")],
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
) -> None:
    """Train the classifier that tells drones from birds, aircraft and things on the ground."""
    from skyspeck.training.inputs import labelled_data_sets, new_model_folder
    from skyspeck.training.tracks.recipe import train_tracks

    data_sets = labelled_data_sets(data)
    new_model_folder(out)
    with stage_bar() as show:
        model = train_tracks(data_sets, out, seed=seed, on_progress=show)
    print(model)


def looks(
    data: Annotated[
        list[Path], typer.Argument(help="Labelled pictures or video, of either sensor.")
    ],
    out: Annotated[Path, typer.Option(help="The folder that gets model.onnx.")],
    hours: Annotated[float | None, typer.Option(min=0, help="Stop in time for this.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
) -> None:
    """Train the appearance model, which knows near things by their shape. It downloads DINOv2."""
    import numpy as np

    from skyspeck.datasets.data_set import open_data_set
    from skyspeck.training.appearance.crops import real_patches
    from skyspeck.training.appearance.recipe import train_appearance
    from skyspeck.training.inputs import new_model_folder
    from skyspeck.training.progress import reported

    data_sets, rng = [open_data_set(root, "train") for root in data], np.random.default_rng(seed)
    new_model_folder(out)
    with stage_bar() as show:
        patches = [list(real_patches(one, rng)) for one in reported(data_sets, "Reading", show)]
        model = train_appearance(patches, out, hours=hours, seed=seed, on_progress=show)
    print(model)


train = typer.Typer(no_args_is_help=True, help="Train a model on labelled footage.")
train.command()(thermal)
train.command()(visible)
train.command()(searcher)
train.command()(judge)
train.command()(tracks)
train.command()(looks)
