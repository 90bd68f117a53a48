"""A site that signs people up and logs them in by voice. The service's full token never leaves this process.

SPKENGINE_URL=http://127.0.0.1:8000 SPKENGINE_TOKEN=... uvicorn --factory backend:site --port 8080
"""

import asyncio
import os
import secrets
from pathlib import Path
from typing import Annotated, Any

import httpx
from fastapi import Cookie, FastAPI, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles

Key = Annotated[str, Cookie()]


def site() -> FastAPI:
    url, token = os.environ["SPKENGINE_URL"], os.environ["SPKENGINE_TOKEN"]
    service = httpx.AsyncClient(
        base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False
    )
    app, signing_up = FastAPI(openapi_url=None), asyncio.Lock()
    sessions: dict[str, str] = {}  # Your own site has these already.

    def answer(reply: httpx.Response) -> Any:
        if reply.is_error:
            raise HTTPException(400 if reply.is_client_error else 502, reply.json()["error"])
        return reply.json()

    def set_cookie(request: Request, response: Response, name: str, value: str) -> None:
        response.set_cookie(
            name, value, httponly=True, samesite="strict", secure=request.url.scheme == "https"
        )

    @app.post("/signup")
    async def sign_up(name: str, request: Request) -> dict[str, str]:
        """A real site enrols only somebody who has logged in by other means, and under their account's id."""
        if not 0 < int(request.headers.get("content-length", 0)) < 2_000_000:
            raise HTTPException(400, "send a recording of under 2 MB")
        recording, named = await request.body(), {"name": name}
        async with signing_up:
            known = await service.get("/speakers", params=named)
            if known.status_code != 404:  # Or anybody could add their voice to that account.
                answer(known)
                raise HTTPException(409, "that name is taken")
            enrolled = answer(await service.post("/enroll", params=named, content=recording))
            if not enrolled["ready"]:
                answer(await service.delete("/speakers", params=named))
                raise HTTPException(400, "that was too short: read all of the text")
        return {"name": enrolled["name"]}  # The rest of the answer could name other people.

    @app.post("/login/start")
    async def start(name: str, request: Request, response: Response) -> dict[str, str]:
        made = answer(await service.post("/tokens", params={"name": name, "claims": 1}))
        set_cookie(request, response, "attempt", made["id"])
        return {"url": url, "token": made["token"]}

    @app.post("/login/finish")
    async def finish(request: Request, response: Response, attempt: Key = "") -> dict[str, str]:
        """The browser could say anything, so this asks the service."""
        reply = await service.delete("/tokens", params={"id": attempt})
        if reply.status_code == 404 or not answer(reply)["accepted"]:
            raise HTTPException(401, "your voice was not recognised")
        sessions[key := secrets.token_urlsafe()] = reply.json()["name"]
        set_cookie(request, response, "session", key)
        return {"name": sessions[key]}

    @app.get("/me")
    def me(session: Key = "") -> dict[str, str | None]:
        return {"name": sessions.get(session)}

    @app.post("/logout")
    def log_out(session: Key = "") -> None:
        sessions.pop(session, None)

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app
