"""What every request passes through, before its body is read."""

import logging
import traceback
from pathlib import Path

from fastapi import HTTPException, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nephrisk.web.service.access import Access
from nephrisk.web.service.failures import failure

log = logging.getLogger(__name__)

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


class Gate:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app, self.access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        request, started = Request(scope), False

        async def send_with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, message["headers"] = True, [*message["headers"], *_HEADERS]
            await send(message)

        try:
            self.access.check(request)
            await self.app(scope, receive, send_with_headers)
            return
        except HTTPException as error:
            response = failure(request, error.status_code, error.detail, error.headers)
        except Exception as error:
            # An exception's text can hold a patient's values, so only its type and place are logged.
            frames = traceback.extract_tb(error.__traceback__)[-5:]
            places = ", ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
            log.error("A request failed with %s, at %s. Please report this.", type(error).__name__, places)
            response = failure(request, 500, "The service failed on this request. Its log says where.")
        if not started:
            await response(scope, receive, send_with_headers)
