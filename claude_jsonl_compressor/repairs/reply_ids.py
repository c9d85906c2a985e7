"""`rename-reply-ids`: some gateways give every reply the same `message.id`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count, groupby
from operator import attrgetter, itemgetter

from ..claude.topology import Conversation
from ..claude.transcript import Flag, Record
from ..claude.transcript.spans import Edit
from ..findings import Finding, FindingKind
from .job import Change, Job

REPLY_ID_REUSED = FindingKind(
    "message-id-reused",
    "warning",
    "Different replies share one `message.id`, so the client merges them and loses their order.",
    rule="rename-reply-ids",
)
# The fragments of one reply repeat its usage, but for a first figure that some providers correct.
_USAGES_OF_ONE_REPLY = 2


def reused_reply_ids(conversation: Conversation) -> Iterator[Finding]:
    for first, turns in _reused(conversation).items():
        yield REPLY_ID_REUSED.at(first.line, f"Turns affected: {turns}.")


def _reused(conversation: Conversation) -> dict[Record, int]:
    """The first record under each such id, and the number of turns that have the id."""
    ids = map(attrgetter("response"), conversation.records)
    runs = [*filter(None, map(itemgetter(0), groupby(ids)))]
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
    """One may run while a reply streams."""
    return conversation.transcript.words(prompt).startswith(("/", "!"))


def rename_reply_ids(job: Job) -> Iterator[Change]:
    """On rewound branches too: under the shared id, the client loads their replies."""
    taken = {record.response for record in job.transcript.records}
    for first in _reused(job.conversation):
        names = (name for n in count(2) if (name := f"{first.response}_{n}") not in taken)
        for reply in _replies(job.conversation, first.response)[1:]:
            edit = Edit(("message", "id"), next(names))
            for record in reply:
                yield Change(record, [REPLY_ID_REUSED.code] * (record is reply[0]), [edit])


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
