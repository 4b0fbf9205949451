"""Signing in and out."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field

from skyspeck.live.config.console import TOKEN_USER
from skyspeck.live.config.values import Section
from skyspeck.live.console.access import ATTEMPTS_SPAN_S, Access, TooManyAttemptsError, token_cookie

COOKIE_S = 365 * 24 * 3600


class Credentials(Section):
    name: Annotated[str, Field(max_length=200)]
    password: Annotated[str, Field(max_length=1000, repr=False)]


def session_routes(access: Access) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/sign-in")
    def get_ways() -> dict[str, bool]:
        """Needs no token. Says what the sign-in form should ask for."""
        return {"users": bool(access.config.user), "token": bool(access.config.token)}

    @routes.post("/sign-in", status_code=204)
    def sign_in(credentials: Credentials, request: Request, response: Response) -> None:
        """Trades a name and a password for a cookie."""
        try:
            key = access.sign_in(credentials.name, credentials.password, _address_of(request))
        except TooManyAttemptsError:
            detail = f"too many attempts; try again in {ATTEMPTS_SPAN_S // 60} minutes"
            raise HTTPException(429, detail, {"Retry-After": str(ATTEMPTS_SPAN_S)}) from None
        if key is None:
            raise HTTPException(401, "the name or the password is wrong")
        _set_cookie(request, response, access.cookie_name, key)

    @routes.post("/session", status_code=204)
    def open_session(request: Request, response: Response) -> None:
        """Trades the token for a cookie, since pictures and video cannot send a header."""
        if (token := access.config.token) and request.user.name == TOKEN_USER:
            _set_cookie(request, response, *token_cookie(token))

    @routes.delete("/session", status_code=204)
    def sign_out(request: Request, response: Response) -> None:
        access.sign_out(request.cookies, request.user.name, _address_of(request))
        response.delete_cookie(access.cookie_name)
        if token := access.config.token:
            response.delete_cookie(token_cookie(token)[0])

    return routes


def _address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def _set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    is_secure = request.url.scheme == "https"
    response.set_cookie(name, value, COOKIE_S, secure=is_secure, httponly=True, samesite="strict")
