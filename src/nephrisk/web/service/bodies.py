"""Request bodies: JSON of a bounded size and depth, which is read and answered off the event loop."""

import asyncio
import codecs
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np
from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.requests import ClientDisconnect

MOST_BYTES = 10_000_000
MOST_DEPTH = 64
MOST_CONTAINERS = 300_000  # objects and arrays, each of which costs time to check
SECONDS_TO_SEND = 20
HEAVY_BYTES = 500_000

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


# One thread for ordinary calls, which take turns, and one for those that would keep them waiting.
_LIGHT, _HEAVY = ThreadPoolExecutor(1), ThreadPoolExecutor(1, "heavy")

Answer = TypeVar("Answer")
Body = TypeVar("Body", bound=BaseModel)


async def off_loop(size: int, work: Callable[[], Answer]) -> Answer:
    """`size` is that of the JSON behind the work, in bytes."""
    return await asyncio.get_running_loop().run_in_executor(_HEAVY if size > HEAVY_BYTES else _LIGHT, work)


def _give_way(value: Answer) -> Answer:
    """Threads share one interpreter, so between its steps, heavy work lets the ordinary calls that wait go first."""
    if threading.current_thread().name.startswith("heavy"):
        _LIGHT.submit(lambda: None).result()
    return value


async def read_body(request: Request) -> bytes:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind not in ("application/json", "application/fhir+json"):
        raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
    too_large = HTTPException(413, f"The body is over {MOST_BYTES // 10**6} MB. Send less at a time.")
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(SECONDS_TO_SEND):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The body did not arrive within {SECONDS_TO_SEND} seconds. Send it again.") from None
    return bytes(body)


def parsed(kind: type[Body], body: bytes) -> Body:
    body = body.removeprefix(codecs.BOM_UTF8)
    if body.count(b"[") + body.count(b"{") > MOST_DEPTH:
        _check_shape(body)
    try:
        content = _give_way(from_json(body or b"null", allow_inf_nan=False, cache_strings="keys"))
        return _give_way(kind.model_validate(content))
    except ValidationError as error:
        errors = error.errors(include_input=False, include_url=False)
        raise RequestValidationError([{**each, "loc": ("body", *each["loc"])} for each in errors]) from None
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
    """An endpoint that takes a `request` and a `body` runs in a thread. It may give an awaitable, to go on with."""

    weight = 1  # the work that a byte of its body makes, against a byte of a chart

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if (kind := get_type_hints(self.endpoint).get("body")) is None:
            return super().get_route_handler()

        async def handle(request: Request) -> Response:
            body = await read_body(request)
            answer = await off_loop(self.weight * len(body), lambda: self.endpoint(request, parsed(kind, body)))
            return answer if isinstance(answer, Response) else cast(Response, await answer)

        return handle


class BatchRoute(JsonRoute):
    weight = 500
