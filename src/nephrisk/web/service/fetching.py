"""What prefetch lacks, from a FHIR server that the operator named. No message repeats a token or a fetched address."""

import asyncio
import logging
import re
import ssl
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import unquote

import httpx2
from fastapi import HTTPException
from fastapi.exceptions import RequestValidationError

from nephrisk.errors import InputError
from nephrisk.records.fhir.chart import IncompleteError, is_match
from nephrisk.records.fhir.resources import Bundle, Entry, Patient, Resource
from nephrisk.web.service.access import is_loopback
from nephrisk.web.service.bodies import off_loop, parsed

# For each call, over all its searches.
MOST_PAGES = 100
MOST_BYTES = 30_000_000
MOST_SECONDS = 15

Kind = TypeVar("Kind", bound=Resource)

_REFUSALS = {401: "refused the call's token", 403: "does not let the call's token read them"}


class FetchError(IncompleteError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Part of the chart could not be fetched, so there is no risk: {cause}.")


def next_link(bundle: Bundle) -> str | None:
    return next((link.url for link in bundle.link if link.relation == "next"), None)


class FhirServers:
    def __init__(self, addresses: Sequence[str] = ()) -> None:
        self._bases = [_base(address) for address in ([addresses] if isinstance(addresses, str) else addresses)]
        if not all(base and (base.scheme == "https" or is_loopback(base.host)) for base in self._bases):
            raise InputError(
                "Give each FHIR server's base address, with no password or query, and with https unless it is on this "
                "machine: --fhir-server https://ehr.example.org/fhir/R4."
            )
        self._tls = ssl.create_default_context() if self._bases else None
        for name in ("httpx2", "httpcore2"):  # they log each address, which holds a patient's id
            logging.getLogger(name).setLevel(logging.WARNING)

    def __bool__(self) -> bool:
        return bool(self._bases)

    async def fetch(
        self, server: str, token: str, queries: Mapping[str, str], first_pages: Mapping[str, Bundle]
    ) -> dict[str, Resource]:
        """Each query's whole result. One whose first page is at hand goes on from that."""
        if (base := _base(server)) is None or base not in self._bases:
            raise FetchError("the call's fhirServer is not one that --fhir-server names")
        if not re.fullmatch(r"[!-~]*", token):
            raise FetchError("the call's access_token has characters that no token has")
        headers = {"Accept": "application/fhir+json", "Accept-Encoding": "identity"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        # A proxy that the environment names is an address that the operator did not.
        options: dict[str, Any] = {"verify": self._tls, "trust_env": False, "follow_redirects": False, "timeout": None}
        try:
            async with httpx2.AsyncClient(headers=headers, **options) as client, asyncio.timeout(MOST_SECONDS):
                visit = _Visit(client, base)
                async with asyncio.TaskGroup() as group:
                    tasks = {k: group.create_task(visit.whole(k, queries[k], first_pages.get(k))) for k in queries}
        except TimeoutError:
            raise FetchError(f"the FHIR server took over {MOST_SECONDS} seconds") from None
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return {key: task.result() for key, task in tasks.items()}


def _base(address: str) -> httpx2.URL | None:
    try:
        url = httpx2.URL(address.rstrip("/") + "/")
        is_plain = url.scheme in ("http", "https") and url.host and not (url.userinfo or url.query or url.fragment)
    except (httpx2.InvalidURL, ValueError):
        return None
    return url if is_plain else None


class _Visit:
    """One call's requests, which share its limits."""

    def __init__(self, client: httpx2.AsyncClient, base: httpx2.URL) -> None:
        self._client, self._base, self._pages, self._bytes = client, base, 0, 0

    async def whole(self, key: str, query: str, first: Bundle | None) -> Resource:
        if key == "patient" and first is None:
            return await self._get(key, query, Patient)
        pages = [first or await self._get(key, query, Bundle)]
        while (link := next_link(pages[-1])) is not None:
            pages.append(await self._get(key, link, Bundle))
        return await off_loop(self._bytes, lambda: _joined(key, pages))

    async def _get(self, key: str, address: str, kind: type[Kind]) -> Kind:
        self._pages += 1
        if self._pages > MOST_PAGES:
            raise FetchError(f"the results run to over {MOST_PAGES} pages")
        body = bytearray()
        try:
            async with self._client.stream("GET", self._within(key, address)) as response:
                if (status := response.status_code) != 200:
                    did = "gave a redirect, which is never followed" if response.is_redirect else "failed"
                    raise FetchError(f"asked for {key}, the FHIR server {_REFUSALS.get(status, did)} (HTTP {status})")
                async for chunk in response.aiter_raw():  # never unpacked, so that the bound is on memory too
                    body += chunk
                    self._bytes += len(chunk)
                    if self._bytes > MOST_BYTES:
                        raise FetchError(f"the results run to over {MOST_BYTES // 10**6} MB")
            return await off_loop(self._bytes, lambda: parsed(kind, bytes(body)))
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise FetchError(f"asked for {key}, the FHIR server did not answer ({type(error).__name__})") from None
        except (HTTPException, RequestValidationError):
            raise FetchError(f"asked for {key}, the FHIR server gave no {kind.__name__} that can be read") from None

    def _within(self, key: str, address: str) -> httpx2.URL:
        base, url = self._base, self._base.join(address)
        climbs = re.search(r"\.\.|\\", unquote(url.path.removeprefix(base.path)))
        is_same_host = (url.scheme, url.host, url.port, url.userinfo) == (base.scheme, base.host, base.port, b"")
        if not (address and is_same_host and f"{url.path}/".startswith(base.path)) or climbs:
            raise FetchError(f"the address of some {key} is outside the FHIR server's own, and is not followed")
        return url


def _joined(key: str, pages: Sequence[Bundle]) -> Bundle:
    entries: list[Entry] = [entry for page in pages for entry in page.entry]
    # If the results shift while they are paged, one comes twice and another never.
    distinct = {entry.resource.id or id(entry) for entry in entries if entry.resource and is_match(entry)}
    if len(distinct) < max(page.total or 0 for page in pages):
        raise FetchError(f"the pages of {key} hold fewer results than their total")
    return pages[0].model_copy(update={"entry": entries, "link": []})
