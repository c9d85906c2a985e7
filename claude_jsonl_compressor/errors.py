"""The base of every failure that we explain. Each room declares its own subclasses."""

from typing import Any, ClassVar


class CompressorError(Exception):
    """A failure with a stable code. A subclass's docstring is its entry in the manual."""

    code: str
    exit_status: ClassVar[int] = 1

    def __init__(
        self, cause: str, *, remedy: str = "", line: int | None = None, **details: Any
    ) -> None:
        self.cause, self.remedy, self.line, self.details = cause, remedy, line, details
        place = f"Line {line}: " if line else ""
        super().__init__(f"{place}{cause} {remedy}".replace("\n ", "\n").rstrip())

    def to_json(self) -> dict[str, Any]:
        head = {"ok": False, "code": self.code, "message": str(self)}
        return {**head, "line": self.line, "remedy": self.remedy, **self.details}


class UsageError(CompressorError):
    """The flags or arguments are wrong, or do not go together."""

    code = "usage"
    exit_status = 2


class FileAccessError(CompressorError):
    """The system refused a read or a write. Nothing was changed."""

    code = "io-error"


class Interrupted(CompressorError):
    """The run was interrupted before it changed anything."""

    code = "interrupted"
