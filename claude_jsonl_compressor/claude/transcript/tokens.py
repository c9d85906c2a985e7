"""Knows the models' limits, and estimates tokens. docs/benchmarks.md has the measured error."""

import re
from typing import NamedTuple

from .content import as_blocks, image_size, strings
from .parsing import Abridged, Json, as_object, as_text, encode
from .record_types import CONTEXT_USAGE, SYNTHETIC_MODEL

# What differs between models. Ask `transcript.model`; a new model changes this table.

SMALL_WINDOW, LARGE_WINDOW = 200_000, 1_000_000


class Model(NamedTuple):
    """A model's limits. The defaults are those of current models."""

    name: str = ""
    window: int = LARGE_WINDOW
    compaction_window: int = 400_000  # The client compacts as if the window ended here.
    token_scale: float = 1.26  # Its tokens for one of the tokenizer up to 4.6.
    image_tokens: int = 4784  # At most, since the API scales a larger image down.
    image_bytes: int = 10 << 20  # Of one image's base64.
    retired: bool = False  # The client resumes such a session on its default model.

    @property
    def most_images(self) -> int:
        """The most images that one request may have."""
        return 600 if self.window > SMALL_WINDOW else 100


_UP_TO_4_6 = Model(
    window=SMALL_WINDOW, compaction_window=LARGE_WINDOW, token_scale=1.0, image_tokens=1600
)
_END = r"(?:-\d{8}|\[|@|-v|$)"
# The first match wins. Providers put their own words around a name.
_MODELS = {
    rf"claude-(?:[123]\b|[a-z]+-4(?:-[01])?{_END}|sonnet-4-5)": _UP_TO_4_6._replace(retired=True),
    rf"claude-[a-z]+-4[-.][0-6]{_END}": _UP_TO_4_6,
    r"^(?!.*claude-).": Model(compaction_window=LARGE_WINDOW),  # Another maker's.
}
_BEDROCK_IMAGE_BYTES = 5 << 20


def model_named(name: str, response: str = "") -> Model:
    """Look a model up. `response`, the id of one of its replies, shows if Bedrock runs it."""
    model = next((row for form, row in _MODELS.items() if re.search(form, name)), Model())
    if name.lower().endswith("[1m]"):
        model = model._replace(window=LARGE_WINDOW)
    if "anthropic.claude" in name or response.startswith("msg_bdrk_"):
        model = model._replace(image_bytes=_BEDROCK_IMAGE_BYTES)
    return model._replace(name=name)


def model_of(body: Json) -> Model | None:
    """The model that wrote this record, if one did."""
    message = as_object(body.get("message"))
    name = as_text(message.get("model"))
    if body.get("type") != "assistant" or name in ("", SYNTHETIC_MODEL):
        return None
    return model_named(name, as_text(message.get("id")))


# Tokens are estimated from UTF-8 bytes.

# Tokens a byte, for the tokenizer of models up to 4.6.
_PROSE, _TOOL_INPUT, _TOOL_OUTPUT, _SIGNATURE = 0.27, 0.30, 0.33, 0.21
_EXCHANGE_FRAMING = 35  # Each for a call and for its result.
_PIXELS_PER_TOKEN = 750
_UNREADABLE_IMAGE = 1600
_SLICE = 1 << 22
_PIECE_OF_A_HUGE_INPUT = 1 << 14  # Anything larger may hold abridged strings.


def utf8_size(text: str) -> int:
    if text.isascii():
        return len(text)
    if isinstance(text, Abridged):
        return text.size
    if len(text) <= _SLICE:
        return len(text.encode("utf-8", "replace"))
    return sum(utf8_size(text[at : at + _SLICE]) for at in range(0, len(text), _SLICE))


class Estimator:
    def __init__(self, model: Model) -> None:
        self.model, self.scale = model, model.token_scale

    def prose(self, text: str) -> int:
        return int(utf8_size(text) * _PROSE * self.scale) + 1

    def prose_characters(self, tokens: int) -> int:
        """How much ASCII prose these tokens buy."""
        return int(tokens / (_PROSE * self.scale))

    @property
    def dense_rate(self) -> float:
        return _TOOL_OUTPUT * self.scale

    def dense(self, text: str) -> float:
        """Estimate at the highest rate, for mixed text that must not pass a ceiling."""
        return utf8_size(text) * self.dense_rate

    def tool_output(self, text: str) -> int:
        return int((utf8_size(text) * _TOOL_OUTPUT + _EXCHANGE_FRAMING) * self.scale)

    def tool_input(self, arguments: object) -> int:
        size = len(encode(arguments))
        if size > _PIECE_OF_A_HUGE_INPUT:
            size = max(size, sum(map(utf8_size, strings(arguments))))
        return int((size * _TOOL_INPUT + _EXCHANGE_FRAMING) * self.scale)

    def thinking(self, block: Json) -> int:
        """The visible text may be a digest; the signature's length follows the whole."""
        text, signature = block.get("thinking"), block.get("signature") or block.get("data")
        shown = self.prose(text) if isinstance(text, str) else 1
        sealed = int(len(signature) * _SIGNATURE * self.scale) if isinstance(signature, str) else 0
        return max(shown, sealed)

    def block(self, block: Json) -> int:
        match block.get("type"):
            case "text":
                return self.prose(as_text(block.get("text")))
            case "tool_use":
                return self.tool_input(block.get("input"))
            case "tool_result":
                return self._result(block.get("content"))
            case "thinking" | "redacted_thinking":
                return self.thinking(block)
            case "image":
                pixels = image_size(as_text(as_object(block.get("source")).get("data")))
                if not pixels:
                    return _UNREADABLE_IMAGE
                return min(pixels[0] * pixels[1] // _PIXELS_PER_TOKEN + 1, self.model.image_tokens)
            case "document" if as_object(block.get("source")).get("type") == "base64":
                # About 2,000 tokens a page, at some 60 KB of base64 a page.
                return max(2000, len(as_text(block["source"].get("data"))) // 30)
        return sum(map(self.prose, strings(block)))

    def _result(self, content: object) -> int:
        if isinstance(content, str):
            return self.tool_output(content)
        parts = as_blocks(content)
        size = sum(utf8_size(as_text(part.get("text"))) for part in parts)
        text = int((size * _TOOL_OUTPUT + _EXCHANGE_FRAMING) * self.scale)
        return text + sum(self.block(p) for p in parts if "text" not in p)


class NoEstimate(Estimator):
    """An estimator that counts no tokens, for a reader that needs none."""

    def _nothing(self, _: object, /) -> int:
        return 0

    prose = tool_input = tool_output = thinking = block = _nothing  # type: ignore[assignment]


def context_in_use(usage: object) -> int:
    total = 0
    if type(usage) is dict:
        for key in CONTEXT_USAGE:
            if key in usage and type(count := usage[key]) is int:
                total += count
    return total
