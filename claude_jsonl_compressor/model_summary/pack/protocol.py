"""The names that a pack asks for and the validator holds a summary to."""

import hashlib
import json
from dataclasses import asdict, dataclass, fields

HEADER_OPENING = "<!-- claude-jsonl-compressor:model-summary v11"
CURRENT_STATE = "Current State"
EVIDENCE = "Evidence and Source Anchors"
USER_WORDING = "User Wording and Constraints"
RAW_BOUNDARY = "Recent Raw Context Boundary"
SECTIONS = (
    CURRENT_STATE,
    "Timeline and Supersessions",
    "Decisions and Reasons",
    "Assistant Research Decisions and Rationales",
    "Rejected or Superseded Alternatives",
    EVIDENCE,
    USER_WORDING,
    "Risks, Unknowns, and Follow-Ups",
    RAW_BOUNDARY,
)
COVERAGE = "Mandatory Evidence Coverage"
UNKNOWN = "Unknown from provided anchors."


@dataclass(frozen=True, slots=True)
class Header:
    source_sha256: str
    summary_source_sha256: str
    evidence_anchor_lines_digest: str
    required_anchor_groups_digest: str
    handoff_summary_digest: str
    pack_request_digest: str
    required_claim_sources_digest: str

    def __str__(self) -> str:
        lines = (f"{name}: {value}" for name, value in asdict(self).items())
        return "\n".join([HEADER_OPENING, *lines, "-->"])


HEADER_FIELDS = tuple(field.name for field in fields(Header))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
