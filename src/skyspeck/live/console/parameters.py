"""What routes take from a request: numbers, times, bodies, and the user's name."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, TypeAlias, get_args

from fastapi import Depends, HTTPException, Request
from pydantic import AfterValidator, Field

from skyspeck.live.config.console import Role
from skyspeck.live.storage.incidents import LARGEST_NUMBER


def _in_plausible_years(moment: datetime) -> datetime:
    if not 1970 < moment.year < 3000:
        raise ValueError("expected a time such as 2027-01-31T22:00:00Z")
    return moment


def _name_of(least: Role) -> Callable[[Request], str | None]:
    def check(request: Request) -> str | None:
        user, roles = request.user, get_args(Role)
        if roles.index(user.role) < roles.index(least):
            raise HTTPException(403, f"this needs the role of {least}, and you are a {user.role}")
        name: str | None = user.name
        return name

    return check


Limit: TypeAlias = Annotated[int, Field(ge=1, le=1000)]
Number: TypeAlias = Annotated[int, Field(ge=0, le=LARGEST_NUMBER)]
Moment: TypeAlias = Annotated[datetime, AfterValidator(_in_plausible_years)]
"""Without an offset, it is the site's local time."""
ByGuard: TypeAlias = Annotated[str | None, Depends(_name_of("guard"))]
ByAdministrator: TypeAlias = Annotated[str | None, Depends(_name_of("administrator"))]


def refuse_unknown_parameters(request: Request) -> None:
    """Without this, a mistyped filter would find everything."""
    given = [name for name, _ in request.query_params.multi_items()]
    path = request.scope["route"].path
    # Dashboards add a changing parameter to a picture's address, to have it loaded again.
    if not given or not path.startswith("/api/") or path.endswith(".jpg"):
        return
    operation = request.app.openapi()["paths"][path][request.method.lower()]
    known = [x["name"] for x in operation.get("parameters", ()) if x["in"] == "query"]
    for place, name in enumerate(given):
        if name not in known:
            here = f"the parameters here are {', '.join(known)}" if known else "this takes none"
            raise HTTPException(422, f"query.{name}: unknown parameter ({here})")
        if name in given[:place]:
            raise HTTPException(422, f"query.{name}: given more than once")
