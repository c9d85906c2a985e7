"""A reply for the mock that refuses malformed history, in the words that users have reported."""

import base64
import io
import json
import re

from PIL import Image
from pypdf import PdfReader

from tests.support.mock_api import HttpError

FOREIGN, STALE = "FOREIGN", "STALE"  # Stand for what only the real API could verify.
_MEMBERS = {
    "text": "text citations",
    "thinking": "thinking signature",
    "tool_use": "id name input caller",
    "tool_result": "tool_use_id content is_error",
}
_PART_TYPES = ("text", "image", "document", "search_result", "tool_reference")


def strict(request):
    if len(json.dumps(request)) > 32_000_000:
        return HttpError(413, "Request exceeds the maximum size", "request_too_large")
    for place, message in enumerate(request["messages"]):
        content = message["content"] if isinstance(message["content"], list) else []
        for position, block in enumerate(content):
            at = f"messages.{place}.content.{position}"
            if block["type"] == "redacted_thinking" and FOREIGN in block["data"]:
                return HttpError(424, "Invalid `data` in `redacted_thinking` block")  # A gateway's.
            if fault := _fault(at, block) or _server_fault(at, block, content[:position], request):
                return HttpError(400, fault)
    return "ok"


def _fault(at, block):
    kind = block["type"]
    allowed = ["type", "cache_control", *_MEMBERS.get(kind, " ".join(block)).split()]
    if stray := [name for name in block if name not in allowed]:
        return f"{at}.{kind}.{stray[0]}: Extra inputs are not permitted"
    if kind == "tool_use" and not 0 < len(block["name"]) <= 200:
        limit = "most 200 characters" if block["name"] else "least 1 character"
        return f"{at}.tool_use.name: String should have at {limit}"
    if kind == "thinking" and FOREIGN in block["signature"]:
        return f"{at}: Invalid `signature` in `thinking` block"
    if kind == "tool_result":
        return _result_fault(f"{at}.tool_result", block)
    return _medium_fault(f"{at}.{kind}", block) if kind in ("image", "document") else None


def _result_fault(at, block):
    content = block.get("content")
    if block.get("is_error") and not content:
        return f"{at}: content cannot be empty if `is_error` is true"
    for index, part in enumerate(content if isinstance(content, list) else []):
        if "type" not in part:
            return f"{at}.content.{index}.type: Field required"
        if part["type"] not in _PART_TYPES:
            tag = f"Input tag '{part['type']}' found using 'type'"
            return f"{at}.content.{index}: {tag} does not match any of the expected tags"
        if block.get("is_error") and part["type"] != "text":
            return f"{at}: all content must be type `text` if `is_error` is true"
        if fault := _fault(f"{at}.content.{index}", part):
            return fault
    return None


def _medium_fault(at, block):
    claimed, data = block["source"]["media_type"], base64.b64decode(block["source"]["data"])
    if block["type"] == "document":
        reader = PdfReader(io.BytesIO(data))
        if reader.is_encrypted:
            return f"{at}.source.base64.data: The PDF specified is password protected"
        return "A maximum of 100 PDF pages may be provided." if len(reader.pages) > 100 else None
    if claimed not in ("image/jpeg", "image/png", "image/gif", "image/webp"):
        types = "'image/jpeg', 'image/png', 'image/gif' or 'image/webp'"
        return f"{at}.source.base64.media_type: Input should be {types}"
    if not data:
        return f"{at}.source.base64: image cannot be empty"
    try:
        (image := Image.open(io.BytesIO(data))).load()
    except OSError:
        return "Could not process image"
    if image.get_format_mimetype() != claimed:
        return f"{at}.source.base64.data: Image does not match the provided media type {claimed}"
    return None


def _server_fault(at, block, earlier, request):
    kind = block["type"]
    if kind == "server_tool_use" and not re.fullmatch(r"srvtoolu_\w+", block["id"]):
        return f"{at}.server_tool_use.id: String should match pattern '^srvtoolu_[a-zA-Z0-9_]+$'"
    if not kind.endswith("_tool_result"):
        return None
    if block["tool_use_id"] not in [other.get("id") for other in earlier]:
        return (
            f"{at}: unexpected `tool_use_id` found in `{kind}` blocks: {block['tool_use_id']}. "
            f"Each `{kind}` block must have a corresponding `server_tool_use` block before it."
        )
    if kind == "advisor_tool_result" and STALE in json.dumps(block):
        return f"{at}: Advisor tool result content could not be processed."
    offered = [tool.get("name") for tool in request.get("tools", [])]
    for reference in block["content"]["tool_references"] if "tool_search" in kind else ():
        if reference["tool_name"] not in offered:
            return f"Tool reference '{reference['tool_name']}' not found in available tools"
    return None
