"""What differs between models. Ask `transcript.model`; a new model changes this table."""

import re
from typing import NamedTuple

from .parsing import Json, as_object, as_text
from .record_types import SYNTHETIC_MODEL

SMALL_WINDOW, LARGE_WINDOW = 200_000, 1_000_000


class Model(NamedTuple):
    """The defaults are those of current models."""

    name: str = ""
    window: int = LARGE_WINDOW
    compaction_window: int = 400_000  # The client compacts as if the window ended here.
    token_scale: float = 1.26  # Its tokens for one of the tokenizer up to 4.6.
    image_tokens: int = 4784  # At most, since the API scales a larger image down.
    image_bytes: int = 10 << 20  # Of one image's base64.
    retired: bool = False  # The client resumes such a session on its default model.

    @property
    def most_images(self) -> int:
        """In one request."""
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
    """`response` is the id of one of its replies, which tells Bedrock's."""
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
