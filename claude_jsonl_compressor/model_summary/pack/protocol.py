"""What binds pass 2 to a pack: the summary's headings and header, and the stored options."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from ...claude.transcript.errors import NewerFormat
from ...errors import CompressorError
from ...fingerprint import Fingerprint
from ...options import CheckpointPolicy, Cut, Evidence, Options, Selection, SideRecords, Topic
from ...text import handoff_lines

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

PACK_FORMAT_VERSION = 2
_STAMP = "<!-- claude-jsonl-compressor:pack "
_HANDOFF_LINE = re.compile(r"^### H(\d+) · handoff\b.*\n> (.*)$", re.MULTILINE)
# The digest ends in one byte for each of these, which tells which flag was changed.
# The list is part of the stored format: a later flag does not join it.
_TRACED = (
    "resume_leaf strict_pointer max_post_last_prompt_extension preserve_physical_tail "
    "single_resume_chain target_ratio min_recent_records target_estimated_tokens "
    "summary_char_budget drop_thinking trim_tail preserve_prior_summaries_verbatim "
    "checkpoint_policy max_file_history_snapshots keep_record_type drop_record_type "
    "model_pack_char_budget model_pack_estimated_token_budget split focus importance_words "
    "topic_patterns"
)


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


class PackUnreadable(CompressorError):
    """The file given as --pack is not a whole pack."""

    code = "pack-unreadable"


class PackMismatch(CompressorError):
    """The session or a flag is not what it was when the pack was written."""

    code = "pack-mismatch"


@dataclass(frozen=True, slots=True)
class Request:
    options: Options
    source: Fingerprint
    name: str = ""  # Of a part; empty for the pack whose summary is installed.


def flag_values(options: Options) -> dict[str, Any]:
    values = {name: value for group in asdict(options).values() for name, value in group.items()}
    return {**values, "handoff_summary": handoff_lines(options.evidence.handoff_summary)}


def request_digest(options: Options) -> str:
    """Of the values that differ from the defaults, so that a later flag changes no digest."""
    defaults = flag_values(Options())
    chosen = {
        name: value for name, value in flag_values(options).items() if value != defaults[name]
    }
    trace = "".join(digest([name, chosen.get(name)])[:2] for name in _TRACED.split())
    return digest(chosen)[: 64 - len(trace)] + trace


def flags_behind(ours: str, theirs: str) -> list[str]:
    """The flags whose byte differs between two request digests."""
    names = _TRACED.split()
    start = 64 - 2 * len(names)
    places = {name: slice(start + 2 * n, start + 2 * n + 2) for n, name in enumerate(names)}
    changed = [flag_name(name) for name, at in places.items() if ours[at] != theirs[at]]
    return changed if len(changed) < len(names) // 2 else []


def flag_name(field: str) -> str:
    return "--" + field.replace("_", "-")


def stamp(request: Request, shown_sha256: str) -> str:
    stored = {**asdict(request), "shown_sha256": shown_sha256}
    evidence = stored["options"]["evidence"]
    # An unsplit pack shows every handoff line, and need not repeat them here.
    if not evidence["split"]:
        evidence["handoff_summary"] = ""
    text = json.dumps({"format": PACK_FORMAT_VERSION, **stored}, separators=(",", ":"))
    return _STAMP + text.replace(">", "\\u003e") + " -->"


def read_stamp(pack: str) -> dict[str, Any]:
    """Raises ValueError."""
    line = next((x for x in reversed(pack.split("\n")) if x.startswith(_STAMP)), "").rstrip()
    return dict(json.loads(line.removeprefix(_STAMP).removesuffix("-->")))


def read_request(pack: str) -> Request:
    try:
        stored = read_stamp(pack)
        if stored["format"] > PACK_FORMAT_VERSION:
            raise NewerFormat("A later release wrote the pack.", remedy="Upgrade, or pack again.")
        options = _options(stored["options"])
        request = Request(options, Fingerprint(**stored["source"]), stored["name"])
    except (ValueError, KeyError, TypeError):
        raise PackUnreadable(
            "The file does not end with a pack's record of its options.",
            remedy="Pass the file that `pack` wrote, unedited.",
        ) from None
    if options.evidence.split:
        return request
    shown = {int(number): text for number, text in _HANDOFF_LINE.findall(pack)}
    handoff = "\n".join(shown.get(n, "") for n in range(1, max(shown, default=0) + 1))
    evidence = replace(options.evidence, handoff_summary=handoff)
    return replace(request, options=replace(options, evidence=evidence))


def _known(kind: Any, group: dict[str, Any]) -> dict[str, Any]:
    """Return the stored options that `kind` still has. A pack may hold one that is gone."""
    names = {field.name for field in fields(kind)}.intersection(group)
    return {n: tuple(group[n]) if isinstance(group[n], list) else group[n] for n in names}


def _options(stored: dict[str, dict[str, Any]]) -> Options:
    side = _known(SideRecords, stored["side_records"])
    evidence = _known(Evidence, stored["evidence"])
    side["checkpoint_policy"] = CheckpointPolicy(side["checkpoint_policy"])
    evidence["topic_patterns"] = tuple(
        Topic(topic["name"], tuple(topic["needles"])) for topic in evidence["topic_patterns"]
    )
    return Options(
        selection=Selection(**_known(Selection, stored["selection"])),
        cut=Cut(**_known(Cut, stored["cut"])),
        side_records=SideRecords(**side),
        evidence=Evidence(**evidence),
    )


def adopt(packed: Options, given: Options, named: Collection[str] = ()) -> Options:
    """The pack's options. Flags given beside it may repeat them, but not contradict them."""
    ours, theirs, defaults = flag_values(given), flag_values(packed), flag_values(Options())
    chosen = (n for n in ours if ours[n] != defaults[n] or flag_name(n) in named)
    if changed := [flag_name(name) for name in chosen if ours[name] != theirs[name]]:
        raise PackMismatch(
            f"The pack was written with another {', '.join(changed)}.",
            remedy="Leave the flag out to use the pack's value, or run `pack` again.",
            differs=changed,
        )
    return packed
