"""The Anthropic API as the summarizer, through the official SDK."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from ...claude.transcript.parsing import as_object
from .base import (
    DEFAULT_TIMEOUT,
    SYSTEM_PROMPT,
    NotLoggedIn,
    Recipient,
    SummarizerFailed,
    SummarizerMissing,
    cut_off,
    declined,
    for_status,
    timed_out,
    without_secrets,
)

if TYPE_CHECKING:
    from anthropic import Anthropic
    from anthropic.types import Message

DEFAULT_MODEL = "claude-sonnet-5-6"
_MAX_TOKENS = 64_000  # Thinking counts against it.
_LOGIN = "Set ANTHROPIC_API_KEY."
# An error that comes inside a stream has the status 200.
_STATUS_OF_TYPE = {"overloaded_error": 529, "rate_limit_error": 429}


@dataclass(frozen=True, slots=True)
class AnthropicSummarizer:
    """The SDK takes its key and address from the environment."""

    model: str | None = None
    _: KW_ONLY
    timeout: float = DEFAULT_TIMEOUT

    def recipient(self) -> Recipient:
        with self._client() as client:
            where = f"{self.model or DEFAULT_MODEL} at {without_secrets(str(client.base_url))}"
        return Recipient(where, ("anthropic", where))

    @contextmanager
    def _client(self) -> Iterator["Anthropic"]:
        """With the SDK's errors turned into ours."""
        try:
            import anthropic
            import httpx2
        except ImportError:
            raise SummarizerMissing(
                "The anthropic package is not installed.",
                "Install this tool with its `anthropic` extra.",
            ) from None
        try:
            with anthropic.Anthropic(timeout=self.timeout) as client:
                yield client
        except (anthropic.APITimeoutError, httpx2.TimeoutException):
            raise timed_out(self.timeout) from None
        except anthropic.APIStatusError as error:
            kind = str(as_object(as_object(error.body).get("error")).get("type"))
            status = (
                _STATUS_OF_TYPE.get(kind, 200) if error.status_code == 200 else error.status_code
            )
            raise for_status(status, error.message, _LOGIN) from None
        except (anthropic.AnthropicError, httpx2.HTTPError) as error:
            raise SummarizerFailed(
                f"The API could not be used: {error}", "Check the connection."
            ) from None
        except TypeError as error:  # How the SDK reports that it found no credentials.
            if "authentication" not in str(error):
                raise
            raise NotLoggedIn("No API key was found.", _LOGIN) from None

    def __call__(self, prompt: str) -> str:
        with self._client() as client:
            message = self._ask(client, prompt)
        if message.stop_reason == "refusal":
            raise declined()
        if message.stop_reason not in ("end_turn", "stop_sequence"):
            raise cut_off()
        return "".join(block.text for block in message.content if block.type == "text")

    def _ask(self, client: "Anthropic", prompt: str) -> "Message":
        deadline = time.monotonic() + self.timeout
        with client.messages.stream(
            model=self.model or DEFAULT_MODEL,
            max_tokens=_MAX_TOKENS,
            system=SYSTEM_PROMPT,
            messages=[{"role": "user", "content": prompt}],
        ) as stream:
            for _ in stream:
                if time.monotonic() > deadline:
                    raise timed_out(self.timeout)
            return stream.get_final_message()
