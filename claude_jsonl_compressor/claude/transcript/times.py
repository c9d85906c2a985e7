"""Times as records state them. The clock of this machine never dates an event."""

from datetime import UTC, datetime

_LATEST = 253_370_764_800  # The year 9999, past which a datetime cannot be made again.


def epoch_seconds(timestamp: str | None) -> float | None:
    """Parse an ISO 8601 time, as UTC unless it says otherwise. Return None for anything else."""
    if not timestamp:
        return None
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return value if 0 <= value < _LATEST else None
