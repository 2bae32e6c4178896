"""Connections that no client can hold open, or use up."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_CONNECTIONS = 500
SECONDS_TO_WAIT = 25  # for a whole request, or for the last answer to be taken
SECONDS_TO_SHAKE_HANDS = 4  # for TLS, before that wait begins


class Connection(H11Protocol):
    """When there are too many, the one that has kept the service waiting longest makes room."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(SECONDS_TO_WAIT, self._expire)
        if len(self.connections) > MOST_CONNECTIONS:
            waiting = (each for each in self.connections if isinstance(each, Connection) and not each._is_served())
            min(waiting, key=lambda each: each._timer.when())._drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        self._wait_again()
        super().on_response_complete()

    def _is_served(self) -> bool:
        """Whether its client is waiting for the service, and not the other way round."""
        return bool(self.cycle) and not (self.cycle.more_body or self.cycle.response_started or self.flow.write_paused)

    def _wait_again(self) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(SECONDS_TO_WAIT, self._expire)

    def _expire(self) -> None:
        if self._is_served():
            self._wait_again()
        else:
            self._drop()

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()  # closing would wait for the client to read


class Loop(asyncio.SelectorEventLoop):
    """uvicorn has no setting for the time that a TLS handshake may take."""

    async def create_server(self, *args: Any, **options: Any) -> asyncio.Server:
        if options.get("ssl"):
            options["ssl_handshake_timeout"] = SECONDS_TO_SHAKE_HANDS
        return await super().create_server(*args, **options)
