"""Rules on what a message holds: its text, its thinking, the shape of its blocks and its id.

They are `blank-text`, `lone-surrogates`, `thinking`, `drop-thinking`, `block-shapes`,
`drop-stray-members` and `rename-reply-ids`, which is for gateways that give every reply one id.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, groupby

from ...checks import kinds
from ...checks.blocks import Flaw, shape_flaws
from ...checks.rejection import SUSPECT_THINKING
from ...checks.session import blanks_in_results, first_stale_thinking, is_blank_prompt
from ...claude.topology import Conversation
from ...claude.topology.finding_kinds import BLANK_TEXT
from ...claude.transcript.content import THINKING_BLOCKS, blocks, is_blank_text
from ...claude.transcript.parsing import replace_lone_surrogates
from ...claude.transcript.record import Flag, Record
from ...claude.transcript.spans import DELETE, Edit, members
from ...findings import Finding, FindingKind
from ..job import Change, Job, without_blocks
from ..options import Scope

_SENT_MEMBERS = ("message", "attachment", "rendered", "content")
REPLY_ID_REUSED = FindingKind(
    "message-id-reused",
    "warning",
    "Different replies share one `message.id`, so the client merges them and loses their order.",
    rule="rename-reply-ids",
)
# The fragments of one reply repeat its usage, but for a first figure that some providers correct.
_USAGES_OF_ONE_REPLY = 2


def drop_blank_text(job: Job) -> Iterator[Change]:
    for record in job.flagged(Flag.BLANK_TEXT | Flag.BLANK_IN_RESULT):
        if record.flags & Flag.BLANK_TEXT and not record.flags & Flag.SUMMARY:
            content = enumerate(blocks(job.transcript.body(record)))
            doomed = {at: BLANK_TEXT.code for at, block in content if is_blank_text(block)}
            # The client strips the others itself, so that removing them changes no request.
            yield without_blocks(job.transcript, record, doomed, stales=is_blank_prompt(record))
        if paths := blanks_in_results(job.transcript, record):
            mends = [kinds.BLANK_TEXT_SENT.code] * len(paths)
            yield Change(record, mends, [Edit(path, DELETE) for path in paths])


def mend_surrogates(job: Job) -> Iterator[Change]:
    for record in job.flagged(Flag.LONE_SURROGATE):
        raw = job.transcript.raw(record)
        mended = replace_lone_surrogates(raw)
        sent = (member for member in members(raw) if member.key in _SENT_MEMBERS)
        stales = any(not mended.startswith(memoryview(raw)[m.start : m.end], m.start) for m in sent)
        yield Change(record, [kinds.LONE_SURROGATE.code], lines=[mended], stales=stales)


def drop_thinking(job: Job) -> Iterator[Change]:
    """Remove thinking from the first bad block on, since the API takes no gap in the middle."""
    stale, broken = first_stale_thinking(job.conversation), False
    doomed: list[Record] = []
    for record in job.conversation.records:
        if record.flags & Flag.THINKING:
            broken = broken or record is stale or _is_bad(job, record)
            if broken:
                doomed.append(record)
    if job.options.scope is Scope.ALL:
        doomed += _off_the_chain(job)
    for record in doomed:
        unsigned = record.flags & Flag.UNSIGNED_THINKING
        code = (kinds.THINKING_UNSIGNED if unsigned else kinds.THINKING_STALE).code
        yield _without_thinking(job, record, code)


def drop_all_thinking(job: Job) -> Iterator[Change]:
    for record in job.flagged(Flag.THINKING):
        yield _without_thinking(job, record, SUSPECT_THINKING.code)


def _without_thinking(job: Job, record: Record, damage: str) -> Change:
    content = enumerate(blocks(job.transcript.body(record)))
    positions = {at: damage for at, block in content if block.get("type") in THINKING_BLOCKS}
    return without_blocks(job.transcript, record, positions, stales=False)


def _is_bad(job: Job, record: Record) -> bool:
    return bool(record.flags & Flag.UNSIGNED_THINKING) or record.uuid in job.stale


def _off_the_chain(job: Job) -> Iterator[Record]:
    live, tainted = set(job.conversation.records), set[str | None]()
    for record in job.records:
        if record.uuid and (record.parent in tainted or _is_bad(job, record)):
            tainted.add(record.uuid)
            if record.flags & Flag.THINKING and record not in live:
                yield record


def misshapen_blocks(job: Job) -> Iterator[Flaw]:
    refused = job.rejection.refused_members if job.rejection else ()
    return shape_flaws(job.transcript, job.records, refused)


def reused_reply_ids(conversation: Conversation) -> Iterator[Finding]:
    for first, turns in _reused(conversation).items():
        yield REPLY_ID_REUSED.at(first.line, f"Turns affected: {turns}.")


def _reused(conversation: Conversation) -> dict[Record, int]:
    """The first record under each such id, and the number of turns that have the id."""
    ids = (record.response for record in conversation.records)
    runs = [response for response, _ in groupby(ids) if response]
    if len(set(runs)) == len(runs):  # Nothing stands between the fragments of any reply.
        return {}
    firsts: dict[str, tuple[Record, int]] = {}
    turns: defaultdict[str, set[int]] = defaultdict(set)
    usages: defaultdict[str, set[int]] = defaultdict(set)
    prompts: list[Record] = []
    answered = ""
    for record in conversation.records:
        if not (response := record.response):
            if record.is_prompt:
                prompts.append(record)
            elif record.results:
                answered = next(reversed(firsts), "")
        elif response not in firsts:
            firsts[response] = record, len(prompts)
        elif not record.flags & Flag.SYNTHETIC:
            first, turn = firsts[response]
            if turn < len(prompts) and not _is_command(conversation, prompts[-1]):
                turns[response].add(len(prompts))
            elif answered == response and record.context not in (0, first.context):
                usages[response].add(record.context)
    drifting = [response for response in usages if len(usages[response]) >= _USAGES_OF_ONE_REPLY]
    return {firsts[r][0]: len(turns[r]) + 1 for r in dict.fromkeys([*turns, *drifting])}


def _is_command(conversation: Conversation, prompt: Record) -> bool:
    """Whether the prompt is a slash or shell command, which may run while a reply streams."""
    return conversation.transcript.words(prompt).startswith(("/", "!"))


def rename_reply_ids(job: Job) -> Iterator[Change]:
    """Give each reply its own id, rewound ones too: under a shared id the client loads them."""
    taken = {record.response for record in job.transcript.records}
    for first in _reused(job.conversation):
        names = (name for n in count(2) if (name := f"{first.response}_{n}") not in taken)
        for reply in _replies(job.conversation, first.response)[1:]:
            edit = Edit(("message", "id"), next(names))
            for record in reply:
                yield Change(record, [REPLY_ID_REUSED.code] if record is reply[0] else [], [edit])


def _replies(conversation: Conversation, response: str) -> list[list[Record]]:
    """A reply begins below a prompt, or below results once all that were asked for are there."""
    graph = conversation.graph
    main = sorted((r for r in graph.nodes.values() if r.is_on_thread), key=graph.first_line)
    answered_at = {call: graph.first_line(r) for r in main for call in r.results}
    replies: defaultdict[str, list[Record]] = defaultdict(list)
    opened_by: dict[str, str] = {}  # For each record, the one below which its reply begins.
    for record in main:
        above = opened_by.get(graph.parent_of(record) or "", record.uuid)
        if record.response == response:
            replies[above].append(record)
        elif record.results:
            calls = (call for fragment in replies.get(above, ()) for call in fragment.calls)
            if all(answered_at.get(call, 0) <= graph.first_line(record) for call in calls):
                above = record.uuid
        elif record.response or (record.type == "user" and not record.flags & Flag.META):
            above = record.uuid
        opened_by[record.uuid] = above
    return list(replies.values())
