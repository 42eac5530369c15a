"""Service calls that are polled, so that they never block a loop and work inside a callback."""

import time
from typing import Any

from bc_policy.nodes.runtime import Polled, Runtime

_RETRY_S = 1.0


class Caller:
    """One service, with one question open at a time."""

    def __init__(self, runtime: Runtime, service_type: Any, name: str) -> None:
        self._client = runtime.node.create_client(service_type, name, callback_group=Polled())
        self.type = service_type
        self._sequence: int | None = None
        self._sent_at = 0.0

    @property
    def present(self) -> bool:
        return self._client.service_is_ready()

    def send(self, request: Any) -> None:
        self._sequence, self._sent_at = self._client.handle.send_request(request), time.monotonic()

    def answer(self) -> Any:
        """The response to the last request, once, or None."""
        while self._sequence is not None:
            header, response = self._client.handle.take_response(self.type.Response)
            if header is None:
                break
            if header.request_id.sequence_number == self._sequence:
                self._sequence = None
                return response
        return None

    def ask(self, request: Any) -> Any:
        """Call repeatedly until it returns the response. The request must be safe to repeat.

        A request or its response is lost if it is sent before both ends have matched.
        """
        if (response := self.answer()) is not None:
            return response
        if (self._sequence is None or time.monotonic() - self._sent_at > _RETRY_S) and self.present:
            self.send(request)
        return None

    def wait_for(self, request: Any, timeout: float) -> Any:
        """Ask afresh, and block until the response comes. None if it does not."""
        self._sequence, deadline = None, time.monotonic() + timeout
        while (response := self.ask(request)) is None and time.monotonic() < deadline:
            time.sleep(0.002)
        return response
