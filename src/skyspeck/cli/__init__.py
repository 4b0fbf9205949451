"""The `skyspeck` command. Each command imports what it needs when it runs, to start quickly."""

import logging
import sys
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from skyspeck.cli.demo import demo
from skyspeck.cli.detect import detect
from skyspeck.cli.examples import examples
from skyspeck.cli.export import export
from skyspeck.cli.messages import MessageHandler, say_error
from skyspeck.cli.train_thermal import thermal
from skyspeck.cli.train_tracks import tracks
from skyspeck.cli.train_visible import visible
from skyspeck.cli.watch import watch
from skyspeck.errors import InputError

TRAINING_MODULES = {"matplotlib", "onnx", "onnxscript", "safetensors", "torch", "yaml"}
LIVE_MODULES = {"fastapi", "httpx", "paho", "prometheus_client", "pydantic", "uvicorn"}

log = logging.getLogger("skyspeck")

# A traceback with local variables would show a camera's password.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
train = typer.Typer(no_args_is_help=True, help="Train a model on labelled footage.")
app.command()(demo)
app.command()(detect)
app.command()(watch)
app.command()(examples)
app.command()(export)
app.add_typer(train, name="train")
train.command()(thermal)
train.command()(visible)
train.command()(tracks)


@app.callback(invoke_without_command=True)
def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find small drones in thermal and colour camera footage."""
    if show_version:
        typer.echo(f"skyspeck {version('skyspeck')}")
        raise typer.Exit


def main() -> None:
    log.addHandler(MessageHandler())
    log.setLevel(logging.INFO)
    try:
        app(prog_name="skyspeck")
    except InputError as error:
        _fail(str(error))
    except OSError as error:  # A full disk, or a folder that cannot be written to.
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        if error.name not in TRAINING_MODULES | LIVE_MODULES:
            raise
        extra = "live" if error.name in LIVE_MODULES else "train"
        _fail(f'{error.name} is missing; in the Skyspeck checkout, run: pip install ".[{extra}]"')


def _fail(message: str) -> NoReturn:
    say_error(message)
    sys.exit(1)
