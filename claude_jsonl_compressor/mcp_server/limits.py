"""What the server may read, and how much it may say."""

import json
import os
from pathlib import Path
from typing import Any

from ..claude.store import Environment, find_session
from ..claude.store.environment import real
from ..errors import CompressorError

MOST_CHARACTERS = 40_000  # Well under the 25,000 tokens at which the client cuts a reply.
_LONGEST_STRING = 24_000


class OutsideProjects(CompressorError):
    """The MCP server reads only `.jsonl` sessions under the projects folder."""

    code = "outside-projects"


def is_servable(path: Path, env: Environment) -> bool:
    target = real(path)
    return target.suffix == ".jsonl" and target.is_relative_to(real(env.projects_dir))


def servable_session(name: str, env: Environment) -> Path:
    """A path is judged before it is looked for, so the answer tells nothing of other files."""
    is_path = "\0" not in name and (os.sep in name or "/" in name)
    path = env.absolute(name) if is_path else find_session(name, env)
    if not is_servable(path, env):
        raise OutsideProjects(
            f"That is not a session under {env.projects_dir}.",
            remedy="Give an id from list_sessions. The command line reads any file.",
        )
    return find_session(str(path), env)


def excess(reply: dict[str, Any]) -> float:
    """Over 1 for a reply that would be cut."""
    return len(_encoded(reply)) / MOST_CHARACTERS


def bounded(reply: dict[str, Any]) -> str:
    """Compact JSON. Lists lose their ends first, which `omitted` counts; then text is cut."""
    if excess(reply) <= 1:
        return _encoded(reply)
    reply, longest = dict(reply), _LONGEST_STRING
    while len(text := _encoded(_clipped(reply, longest))) > MOST_CHARACTERS:
        lists = [key for key, value in reply.items() if isinstance(value, list) and len(value) > 1]
        if lists:
            key = max(lists, key=lambda key: len(_encoded(reply[key])))
            kept = len(reply[key]) * 3 // 4
            omitted = reply.setdefault("omitted", {})
            omitted[key] = omitted.get(key, 0) + len(reply[key]) - kept
            reply[key] = reply[key][:kept]
        elif not (longest := longest // 2):
            break
    return text


def _encoded(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return text.encode(errors="replace").decode()  # A file's name may not be UTF-8.


def _clipped(value: object, longest: int) -> object:
    if isinstance(value, dict):
        return {key: _clipped(member, longest) for key, member in value.items()}
    if isinstance(value, list):
        return [_clipped(member, longest) for member in value]
    if isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}[… {len(value) - longest} characters cut]"
    return value
