"""Error responses. They name the cause and the place, and never repeat what was sent."""

import html
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from nephrisk.errors import InputError
from nephrisk.stats.plain import message_of
from nephrisk.web.fhir import IncompleteError, operation_outcome

_ISSUE_TYPES = {401: "login", 403: "forbidden", 404: "not-found", 408: "timeout", 413: "too-long", 500: "exception"}
_ERRORS_SHOWN = 3
_PAGE = (
    '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    '<title>The calculator is not open</title><main style="font: 1.1rem/1.5 system-ui, sans-serif; max-width: 34rem; '
    'margin: 3rem auto; padding: 0 1rem"><h1>The calculator is not open</h1><p>{}</p></main></html>'
)
_STATUSES = {
    400: "The body is not JSON, or the Host header is not this machine's.",
    401: "The key or token is missing or wrong.",
    403: "The call comes from a web page whose origin is not allowed.",
    408: "The body arrived too slowly.",
    413: "The body is too large or too deeply nested.",
    415: "The body's Content-Type is not JSON.",
    422: "The request can't be used, for the reason given.",
}


class FhirResponse(JSONResponse):
    media_type = "application/fhir+json"


class Failure(BaseModel):
    detail: str


def documented(*, fhir: bool = False) -> dict[int | str, dict[str, Any]]:
    """The failures of a POST, for OpenAPI."""
    outcome = {"type": "object", "description": "An OperationOutcome", "required": ["resourceType", "issue"]}
    body = {"content": {FhirResponse.media_type: {"schema": outcome}}} if fhir else {"model": Failure}
    return {status: {"description": words, **body} for status, words in _STATUSES.items()}


def failure(
    request: Request, status: int, text: str, headers: Mapping[str, str] | None = None, issue: str = "invalid"
) -> Response:
    if request.scope["path"] == "/":  # a person is reading
        return HTMLResponse(_PAGE.format(html.escape(text)), status, headers)
    if request.scope["path"].startswith("/fhir/"):
        return FhirResponse(operation_outcome(_ISSUE_TYPES.get(status, issue), [text]), status, headers)
    return JSONResponse({"detail": text}, status, headers)


def handle_failures(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return failure(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(InputError)
    async def unusable(request: Request, error: InputError) -> Response:
        if not isinstance(error, IncompleteError):
            return failure(request, 422, str(error))
        status = 412 if request.scope["path"].startswith("/cds-services/") else 422
        return failure(request, status, str(error), issue="incomplete")

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        problems = [
            f"{'.'.join(map(str, each['loc']))}: {message_of(each)}." for each in error.errors()[:_ERRORS_SHOWN]
        ]
        return failure(request, 422, " ".join(problems))
