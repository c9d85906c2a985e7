"""Loads the conversation that the client would load, with findings about what is ambiguous."""

from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cached_property
from operator import attrgetter

from ...findings import Finding, Refusal
from ...options import Selection
from ...text import one_line
from ..transcript.parsing import as_text
from ..transcript.reader import Transcript
from ..transcript.record import Record
from . import finding_kinds as kinds
from .graph import Graph
from .parallel import with_parallel_siblings
from .pointer import (
    Choice,
    Pointer,
    choose,
    last_pointer,
    strands_newest_message,
    strictness_finding,
    withdrawn_prompt,
)
from .soundness import chain_findings, ordinary_notes, repeat_findings, session_findings
from .stranded import compaction_findings, stranded_findings
from .tool_pairing import exchange_findings, with_fitting_rules

_LEAVES_SHOWN = 5


class Mode(StrEnum):
    ACTIVE_CHAIN = "active-chain"
    MANUAL_OVERRIDE = "active-chain-manual-override"
    PHYSICAL_TAIL = "physical-tail-compatibility"


@dataclass(frozen=True, slots=True)
class Leaf:
    uuid: str
    line: int
    timestamp: str

    def __str__(self) -> str:
        return one_line(f"{self.uuid} (line {self.line}, {self.timestamp})", 120)


@dataclass(frozen=True, eq=False)
class Conversation:
    graph: Graph
    records: list[Record]  # What the client loads, in its order.
    leaf: Record | None
    pointer: Pointer | None
    mode: Mode
    findings: list[Finding]

    @property
    def transcript(self) -> Transcript:
        return self.graph.transcript

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @cached_property
    def tokens(self) -> int:
        return sum(map(attrgetter("tokens"), self.records))

    @cached_property
    def session_id(self) -> str:
        return newest_session(self.records) or self.transcript.records[0].session

    def candidate_leaves(self) -> list[Leaf]:
        """The newest branch ends, and the one that the pointer names."""
        leaves = self.graph.leaves()[:_LEAVES_SHOWN]
        named = self.graph.nodes.get(self.pointer.leaf or "") if self.pointer else None
        if named and named not in leaves:
            leaves.append(named)
        body = self.transcript.body
        return [Leaf(r.uuid, r.line, as_text(body(r).get("timestamp"))) for r in leaves]


def newest_session(records: list[Record]) -> str:
    """Return the session id that was written last, or empty text if no record has one."""
    named = filter(attrgetter("session"), records)
    newest = max(named, key=attrgetter("line"), default=None)
    return newest.session if newest else ""


_AS_THE_CLIENT = Selection()


def load(
    transcript: Transcript, selection: Selection = _AS_THE_CLIENT, graph: Graph | None = None
) -> Conversation:
    """Load the live conversation. This never refuses: what is ambiguous is among the findings."""
    graph = graph or Graph(transcript)
    pointer = last_pointer(graph)
    mode = Mode.ACTIVE_CHAIN if selection.resume_leaf is None else Mode.MANUAL_OVERRIDE
    if graph.newest is None or graph.newest_message is None:
        return Conversation(graph, [], None, pointer, mode, [kinds.NO_CONVERSATION.at(None)])
    if selection.preserve_physical_tail:
        return _load_in_file_order(graph)
    if selection.resume_leaf is None:
        choice = choose(graph, graph.newest, pointer)
    else:
        leaf = graph.nodes.get(graph.resolve(selection.resume_leaf) or "")
        if leaf is None or not leaf.is_on_thread:
            return Conversation(graph, [], None, pointer, mode, [kinds.LEAF_UNKNOWN.at(None)])
        choice = Choice(graph.chain_to(leaf))

    chain = choice.chain
    live = with_parallel_siblings(graph, chain.records)
    findings = [choice.finding] if choice.finding else []
    findings += [*chain_findings(graph, chain), *repeat_findings(graph, live)]
    findings += session_findings(live)
    findings += with_fitting_rules(exchange_findings(transcript, live), transcript, live)
    pinned = choice.finding is not None and choice.finding.code == kinds.POINTER_PINNED.code
    explained = pinned or any(finding.severity == "error" for finding in findings)
    if mode is Mode.ACTIVE_CHAIN and not explained:
        if stranded := strands_newest_message(graph, live):
            findings.append(kinds.POINTER_DIVERGED.at(stranded.line))
        elif withdrawn := withdrawn_prompt(graph, live):
            findings.append(kinds.PROMPT_WITHDRAWN.at(withdrawn.line))
    leaf_in_doubt = any(finding.rule == kinds.POINTER_DIVERGED.rule for finding in findings)
    if mode is Mode.ACTIVE_CHAIN and not (pinned or leaf_in_doubt):
        findings += compaction_findings(graph, chain.records)
        findings += stranded_findings(graph, chain.records, live)
    if selection.is_strict and (lax := strictness_finding(graph, pointer, live, selection)):
        findings.append(lax)
    if recovered := len(live) - len(chain.records):
        findings.append(kinds.PARALLEL.at(None, f"Records: {recovered}."))
    findings += ordinary_notes(graph, live)
    conversation = Conversation(graph, live, chain.records[-1], pointer, mode, findings)
    if pointer and choice.pointer_decided:
        if pointer.record.session not in ("", conversation.session_id) and conversation.session_id:
            findings.append(kinds.POINTER_SESSION.at(pointer.record.line))
    return conversation


def analyze(transcript: Transcript, selection: Selection = _AS_THE_CLIENT) -> Conversation:
    """Load the live conversation, or refuse where it is ambiguous."""
    conversation = load(transcript, selection)
    if conversation.errors:
        raise refusal(conversation)
    return conversation


def refusal(conversation: Conversation) -> Refusal:
    first = conversation.errors[0]
    if first.rule != "rewrite-pointer" and first.code != kinds.LEAF_UNKNOWN.code:
        return Refusal(first)
    leaves = conversation.candidate_leaves()
    listed = "; ".join(map(str, leaves))
    return Refusal(
        replace(first, message=f"{first.message} Candidate leaves: {listed}."),
        candidate_leaves=[asdict(leaf) for leaf in leaves],
    )


def _load_in_file_order(graph: Graph) -> Conversation:
    """Load the thread's records from the last boundary on, whatever their links say."""
    start = graph.boundary.line if graph.boundary else 0
    preserved = set(graph.preserved)
    live: list[Record] = sorted(
        record
        for record in graph.nodes.values()
        if record.is_on_thread
        if record.line >= start or record.uuid in preserved
    )
    live = _parents_first(graph, _from_last_replay(live))
    tolerated: list[Finding] = [
        replace(finding, severity="warning") if finding.severity == "error" else finding
        for finding in [*session_findings(live), *exchange_findings(graph.transcript, live)]
    ]
    return Conversation(graph, live, live[-1], last_pointer(graph), Mode.PHYSICAL_TAIL, tolerated)


def _from_last_replay(records: list[Record]) -> list[Record]:
    """History that is written again under a new root stands for the earlier one."""
    roots: dict[tuple[str, str], int] = {}
    root = start = 0
    for at, record in enumerate(records):
        if record.parent is None:
            root = at
        for call in record.calls:
            if roots.setdefault((record.response, call), root) != root:
                start = root
    return records[start:]


def _parents_first(graph: Graph, records: list[Record]) -> list[Record]:
    """A message written before its parent waits for it, and so does what hangs off that message."""
    unplaced = {record.uuid for record in records}
    waiting: dict[str, list[Record]] = {}
    held: set[str] = set()
    ordered: list[Record] = []
    for record in records:
        parent = graph.copied_results.get(record.uuid) or graph.resolve(record.parent)
        if parent in unplaced and (record.is_message or parent in held):
            waiting.setdefault(parent, []).append(record)
            held.add(record.uuid)
            continue
        ready = [record]
        while ready:
            ordered.append(placed := ready.pop())
            unplaced.remove(placed.uuid)
            ready += reversed(waiting.pop(placed.uuid, ()))
    return records if unplaced else ordered  # A loop has no order.
