"""An error of the API, which the client stores as a reply."""

import re
from typing import NamedTuple

from .content import message_text
from .parsing import Json, as_object, as_text

_STATUS = re.compile(r"API Error:? \(?(\d{3})\b")
_ENVELOPE = re.compile(r'"message": ?"((?:[^"\\]|\\.)*)"')
_LONGEST = 4000


class ApiError(NamedTuple):
    shown: str  # What the user saw, without the JSON around it.
    text: str  # That, and the API's own words where the client put them otherwise.
    status: int | None
    category: str  # The client's, such as "billing_error".


def api_error(body: Json) -> ApiError | None:
    if not body.get("isApiErrorMessage"):
        return None
    shown = message_text(body)[:_LONGEST]
    own_words = as_object(body.get("apiErrorParams")).get("server_message")
    text = "\n".join([shown, as_text(own_words or body.get("errorDetails"))[:_LONGEST]])
    status, stated = body.get("apiErrorStatus"), _STATUS.search(shown)
    if type(status) is not int:
        status = int(stated[1]) if stated else None
    if inner := _ENVELOPE.search(shown):
        shown = shown.partition("{")[0] + inner[1]
    return ApiError(shown, text, status, as_text(body.get("error")))
