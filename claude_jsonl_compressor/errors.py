"""The base of every failure that we explain. Each room declares its own subclasses."""

from typing import Any, ClassVar


class CompressorError(Exception):
    """A failure with a stable code. A subclass's docstring is its entry in the manual."""

    code: str = "error"
    exit_status: ClassVar[int] = 1

    def __init__(
        self, cause: str, *, remedy: str = "", line: int | None = None, **details: Any
    ) -> None:
        self.cause, self.remedy, self.line, self.details = cause, remedy, line, details
        place = f"Line {line}: " if line else ""
        super().__init__(f"{place}{cause} {remedy}".replace("\n ", "\n").rstrip())

    def __reduce__(self) -> tuple[Any, ...]:
        """Past `__init__`, which subclasses change, so that an error can leave a process pool."""
        return _restored, (type(self), self.args), self.__dict__

    def to_json(self) -> dict[str, Any]:
        head = {"ok": False, "code": self.code, "message": str(self)}
        return {**head, "line": self.line, "remedy": self.remedy, **self.details}


def _restored(kind: type[CompressorError], arguments: tuple[object, ...]) -> CompressorError:
    return kind.__new__(kind, *arguments)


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


class ReportFailed(CompressorError):
    """The change was made, but its report could not be written or printed."""

    code = "report-failed"
    exit_status = 3


def require(condition: bool, message: str) -> None:
    if not condition:
        raise UsageError(message)


def require_at_least(flag: str, value: int | None, least: int) -> None:
    require(value is None or value >= least, f"{flag} must be at least {least}.")
