"""The `skyspeck` command. Each command imports what it needs when it runs, to start quickly."""

import gc
import logging
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from skyspeck.cli.messages import MessageHandler, say_error
from skyspeck.core.errors import InputError

COMMANDS = {
    "demo": "demo.demo",
    "detect": "detect.detect",
    "plan": "plan.plan",
    "setup": "setup.setup",
    "watch": "watch.watch",
    "locate": "locate.locate",
    "calibrate": "calibrate.calibrate",
    "range": "ranges.measure_range",
    "accept": "accept.accept",
    "user": "user.user",
    "evidence": "evidence.evidence",
    "report": "report.report",
    "backup": "backup.backup",
    "learn": "learn.learn",
    "examples": "examples.examples",
    "data": "data.data",
    "eval": "evaluate.evaluate",
    "compare": "evaluate.compare",
    "explain": "explain.explain",
    "bench": "bench.bench",
    "export": "export.export",
    "reproduce": "reproduce.reproduce",
    "train": "train.train",
}
"""Each command's module, and its function or group of commands there."""

log = logging.getLogger("skyspeck")


def main() -> None:
    gc.set_threshold(50_000)  # Collections during the imports would lengthen the start by a sixth.
    log.addHandler(MessageHandler())
    log.setLevel(logging.INFO)
    asked_for = [name for name in sys.argv[1:2] if name in COMMANDS]
    try:
        _app(asked_for or [*COMMANDS])(prog_name="skyspeck")
    except InputError as error:
        _fail(str(error))
    except OSError as error:  # A full disk, or a folder that cannot be written to.
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        from skyspeck.cli.extras import advice_on_missing

        if not (advice := advice_on_missing(error.name or "")):
            raise
        _fail(advice)


def _app(names: list[str]) -> typer.Typer:
    # A traceback with local variables would show a camera's password.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(invoke_without_command=True)(_options)
    for name in names:
        module, member = COMMANDS[name].split(".")
        command = getattr(import_module(f"{__name__}.{module}"), member)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find small drones in thermal and colour camera footage."""
    if show_version:
        from importlib.metadata import version

        typer.echo(f"skyspeck {version('skyspeck')}")
        raise typer.Exit


def _fail(message: str) -> NoReturn:
    say_error(message)
    sys.exit(1)
