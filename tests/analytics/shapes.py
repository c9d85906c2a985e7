"""Session shapes that several analytics tests share."""

from datetime import UTC, datetime, timedelta

LONG_SUMMARY = "The user asked for a parser.\nWe wrote it, and its tests pass."


def chat(session, *contexts, label="topic"):
    """A prompt and a reply for each figure."""
    for context in contexts:
        session.user(f"{label} question")
        session.assistant(f"{label} answer", context=context)
    return session


def on_model(session, name):
    for line in session.lines:
        if line["type"] == "assistant":
            line["message"]["model"] = name
    return session


def boundary(session, **metadata):
    """A compaction by the client, with exactly this metadata."""
    session.compact("What happened so far")
    session.lines[-2]["compactMetadata"] = metadata


def legacy(session, text, leaf=None):
    session.add({"type": "summary", "summary": text, "leafUuid": leaf or session.leaf})


def timed(session, days_ago=1.0, minutes_apart=1):
    """Space the records evenly, from some time ago."""
    start = datetime.now(UTC) - timedelta(days=days_ago)
    stamped = (line for line in session.lines if isinstance(line, dict) and "timestamp" in line)
    for number, line in enumerate(stamped):
        line["timestamp"] = (start + timedelta(minutes=number * minutes_apart)).isoformat()
    return session
