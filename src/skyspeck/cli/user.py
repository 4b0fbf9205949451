"""`skyspeck user`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from skyspeck.cli.messages import say
from skyspeck.core.errors import InputError

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1000


class Role(StrEnum):
    VIEWER = "viewer"
    GUARD = "guard"
    ADMINISTRATOR = "administrator"


def user(
    name: Annotated[str, typer.Argument(help="What the person signs in as.")],
    role: Annotated[Role, typer.Option(help="What they may do in the console.")] = Role.GUARD,
) -> None:
    """Ask for a password, and print the table that adds a console user to a site file."""
    import tomlkit

    from skyspeck.live.console.access import hash_password

    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline(LONGEST_PASSWORD + 2).rstrip("\r\n")
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise InputError(f"a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters")
    table = {"name": name, "role": role.value, "password_hash": hash_password(password)}
    say("Add this to the end of the site file, and reload it:", "dim")
    typer.echo(f"\n[[console.user]]\n{tomlkit.dumps(table)}", nl=False)
