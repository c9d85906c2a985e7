"""Reading the files that users hand us beside a session, and guarding the ones we write."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..claude.store.environment import Environment, require_outside_config
from ..errors import CompressorError, FileAccessError
from ..transaction.errors import TargetExists

if TYPE_CHECKING:
    from ..options import Topic

_BACKUP = re.compile(r"\.jsonl\.backup\d*$")
_LARGEST = 64 << 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class InputUnreadable(CompressorError):
    """A summary, pack, handoff, template or word list is not text, or not of its form."""

    code = "input-unreadable"


class OutputIsInput(CompressorError):
    """The output path is an input under some name, a backup, or an earlier round's source."""

    code = "output-is-input"


@contextmanager
def explained_io() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise FileAccessError(f"{where}{error.strerror or error}.") from error


def read_text(path: Path) -> str:
    """Read a file as UTF-8, or as its byte order mark says, and give it LF line ends."""
    with explained_io(), path.open("rb") as file:
        data = file.read(_LARGEST + 1)
    if len(data) > _LARGEST:
        raise InputUnreadable(
            f"{path} is over 64 MB, too large for a summary, pack or notes.",
            remedy="Check the path.",
        )
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputUnreadable(
            f"{path} is not UTF-8.", remedy="Save it as UTF-8.", line=line
        ) from None
    if "\0" in text:
        raise InputUnreadable(f"{path} is not UTF-8 text.", remedy="Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def data_path(name: str) -> Path:
    """A file that ships with us: inside the wheel, or at the root of a checkout."""
    package = Path(__file__).parents[1]
    return package / "data" / name if (package / "data").is_dir() else package.parent / name


def read_importance_words(path: Path) -> tuple[str, ...]:
    return tuple(_read_json(path, "importance-words", '["word", ...]'))


def read_topic_patterns(path: Path) -> tuple["Topic", ...]:
    from ..options import Topic

    topics = _read_json(path, "topic-patterns", '[{"name": "...", "needles": ["word", ...]}, ...]')
    return tuple(Topic(topic["name"], tuple(topic["needles"])) for topic in topics)


def _read_json(path: Path, schema: str, form: str) -> Any:
    import jsonschema

    try:
        value = json.loads(read_text(path))
        jsonschema.validate(
            value, json.loads(read_text(data_path(f"schemas/{schema}.schema.json")))
        )
    except json.JSONDecodeError as error:
        cause = f"{path} is not JSON: {error.msg}."
        raise InputUnreadable(cause, remedy=f"Write {form}.", line=error.lineno) from None
    except jsonschema.ValidationError as error:
        cause = f"{path} has the wrong form at {error.json_path}."
        raise InputUnreadable(cause, remedy=f"Write {form}.") from None
    return value


def require_safe_output(path: Path, env: Environment, *inputs: Path) -> None:
    """Refuse a path that is an input under any name, a backup, or inside a config folder."""
    if path.is_dir():
        raise TargetExists(f"{path} is a folder.", remedy="Name a file to write.")
    if path.exists() and any(_BACKUP.search(name) for name in (path.name, path.resolve().name)):
        raise OutputIsInput(f"{path} is a backup.", remedy="Choose another path.")
    for source in inputs:
        if path.exists() and source.exists() and path.samefile(source):
            raise OutputIsInput(
                f"{path} is the input {source}.",
                remedy="Choose another path. To change a session in place, use --replace-original.",
            )
    require_outside_config(path, env)
