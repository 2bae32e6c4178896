"""Request bodies: JSON of a bounded size and depth."""

import asyncio
import codecs
from collections.abc import Callable, Coroutine
from typing import Any

import numpy as np
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import from_json

MOST_BYTES = 10_000_000
MOST_DEPTH = 64
MOST_CONTAINERS = 300_000  # objects and arrays, each of which costs time to check
SECONDS_TO_SEND = 60

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


class JsonRequest(Request):
    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._body = await self._bounded()
        return self._body

    async def _bounded(self) -> bytes:
        kind = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind not in ("application/json", "application/fhir+json"):
            raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
        too_large = HTTPException(413, f"The body is over {MOST_BYTES // 10**6} MB. Send less at a time.")
        if int(self.headers.get("content-length", 0)) > MOST_BYTES:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(SECONDS_TO_SEND):
                async for chunk in self.stream():
                    body += chunk
                    if len(body) > MOST_BYTES:
                        raise too_large
        except TimeoutError:
            raise HTTPException(
                408, f"The body took over {SECONDS_TO_SEND} seconds to arrive. Send it again."
            ) from None
        return bytes(body)

    async def json(self) -> Any:
        body = (await self.body()).removeprefix(codecs.BOM_UTF8)
        _check_shape(body)
        try:
            return from_json(body, allow_inf_nan=False, cache_strings="keys")
        except ValueError as error:  # it gives a line and column, and none of the text
            raise HTTPException(400, f"The body is not JSON in UTF-8: {error}.") from None


def _check_shape(body: bytes) -> None:
    """Count the brackets outside strings, before anything is built from them."""
    marks = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    if len(brackets) > 2 * MOST_CONTAINERS:
        raise HTTPException(413, f"The body has over {MOST_CONTAINERS:,} objects and arrays. Send less at a time.")
    opens = (brackets == ord("[")) | (brackets == ord("{"))
    if np.where(opens, 1, -1).cumsum().max(initial=0) > MOST_DEPTH:
        raise HTTPException(413, f"The body is nested more than {MOST_DEPTH} deep. Send it with less nesting.")


class JsonRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def bounded(request: Request) -> Response:
            return await handle(JsonRequest(request.scope, request.receive))

        return bounded
