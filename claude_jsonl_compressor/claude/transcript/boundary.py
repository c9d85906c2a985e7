"""What a compaction's boundary record says."""

from typing import NamedTuple, Self

from .parsing import Json, as_list, as_object, as_text

# For those who write or mend a boundary.
METADATA, LOGICAL_PARENT = "compactMetadata", "logicalParentUuid"
PRESERVED_LIST, PRESERVED_SEGMENT = "preservedMessages", "preservedSegment"
LINEAGE_KEY = "jsonlCompressor"  # Our own member, there or at any record's top level.


class Boundary(NamedTuple):
    """What a compaction's boundary says. Any record reads as one; what it does not say is empty."""

    logical_parent: str  # The last record of the history before it. Often dangles.
    trigger: str
    tokens_before: int | None
    tokens_after: int | None
    tokens_saved: int | None
    anchor: str  # The record that the preserved ones follow.
    listed: list[str] | None  # The preserved uuids; failing that, `segment` spans them.
    segment: tuple[str, str] | None
    discovered_tools: list[str]
    summarizes_onward: bool  # "Summarize from here": the later records were summarized.
    ours: Json

    @property
    def is_our_compression(self) -> bool:
        """Whether `compress` wrote it. A trim only adds our member to the client's boundary."""
        return bool(self.ours) and self.ours.get("operation") != "trim"

    @classmethod
    def of(cls, body: Json) -> Self:
        stated = as_object(body.get(METADATA) or body.get("microcompactMetadata"))
        listed, segment = (as_object(stated.get(k)) for k in (PRESERVED_LIST, PRESERVED_SEGMENT))
        ends = as_text(segment.get("headUuid")), as_text(segment.get("tailUuid"))
        tools = as_list(stated.get("preCompactDiscoveredTools"))
        return cls(
            logical_parent=as_text(body.get(LOGICAL_PARENT)),
            trigger=as_text(stated.get("trigger")),
            tokens_before=plausible_count(stated.get("preTokens")),
            tokens_after=plausible_count(stated.get("postTokens")),
            tokens_saved=plausible_count(stated.get("tokensSaved")),
            anchor=as_text((listed or segment).get("anchorUuid")),
            listed=[*map(as_text, as_list(listed.get("uuids")))] if listed else None,
            segment=ends if segment else None,
            discovered_tools=[name for name in tools if isinstance(name, str)],
            summarizes_onward="messagesSummarized" in stated,
            ours=as_object(stated.get(LINEAGE_KEY)),
        )


def plausible_count(value: object) -> int | None:
    return value if type(value) is int and 0 < value < 2**53 else None
