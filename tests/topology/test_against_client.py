"""We load what the client loads: on real files, and on shapes built to tell rules apart."""

import re

import pytest

from tests.support import shared
from tests.support.builder import LEAF, ZERO, Builder, filler
from tests.support.client import resume
from tests.support.loading import compressed, live_text, loaded, markers
from tests.topology.shapes import MISSING, stamp


@pytest.mark.parametrize("path", shared.ALL)
def test_real_sessions_have_the_expected_calls_and_markers(path):
    conversation, expected = loaded(path.read_bytes()), shared.expected(path)

    assert conversation.errors == []
    answered = {call for record in conversation.records for call in record.results}
    calls = [call for record in conversation.records for call in record.calls if call in answered]
    assert calls == expected.tool_calls
    found = set(re.findall(r"[A-Z]+\d+", live_text(conversation)))
    assert found >= set(expected.markers_sent)
    assert found.isdisjoint(expected.markers_not_sent)


def hook(b, marker, parent=LEAF):
    members = {"hookName": "PreToolUse:Bash", "hookEvent": "PreToolUse", "toolUseID": "x"}
    return b.attachment("hook_additional_context", parent, content=[marker], **members)


def two_calls(b):
    return b.call(response="r"), b.leaf, b.call(response="r"), b.leaf


def carry_on(b, at):
    b.user("M_next", parent=at)
    b.assistant("M_end")
    b.pointer()


def result_under_a_hook(b):
    first, caller, second, last = two_calls(b)
    hook(b, "M_before", caller)
    b.result(first, "M_one")
    hook(b, "M_after")
    carry_on(b, b.result(second, "M_two", parent=last))


def message_typed_beside_a_parallel_result(b):
    first, caller, second, last = two_calls(b)
    b.result(first, "M_one", parent=caller)
    b.user("M_meta", isMeta=True)
    b.queued("M_typed")
    carry_on(b, b.result(second, "M_two", parent=last))


def second_result_and_plain_message_off_the_chain(b):
    first, caller, second, last = two_calls(b)
    b.result(first, "M_one", parent=caller)
    b.user("M_DEAD_plain")
    b.result(first, "M_DEAD_again", parent=caller)
    carry_on(b, b.result(second, "M_two", parent=last))


def notice_above_a_rewound_turn(b):
    b.exchange(output="M_one")
    fork = b.leaf
    b.queued("M_DEAD_typed")
    b.assistant("M_DEAD_reply")
    carry_on(b, fork)


def forked_notices(b):
    b.exchange(output="M_one")
    fork, top = b.leaf, hook(b, "M_DEAD_top")
    hook(b, "M_DEAD_left")
    hook(b, "M_DEAD_right", top)
    carry_on(b, fork)


def pointer_on_a_parallel_sibling(b):
    first, caller, second, last = two_calls(b)
    b.result(first, "M_one", parent=caller)
    b.pointer()
    b.result(second, "M_two", parent=last)
    b.assistant("M_end")


def partly_answered(b):
    b.parallel("M_one", None, "M_three")
    b.assistant("M_reply")
    carry_on(b, b.leaf)


def call_cut_short_by_a_kill(b):
    text = b.assistant("M_about_to", response="r")
    b.call(response="r")
    carry_on(b, text)


def links_through_progress(b):
    call = b.call()
    b.node("progress", data={"type": "bash_progress", "output": "M_DEAD_progress"})
    b.result(call, "M_one")
    b.assistant("M_end")
    b.node("progress", data={})
    b.pointer()


def explicit_pin(b):
    pinned = b.assistant("M_pinned")
    b.user("M_DEAD_later")
    b.assistant("M_DEAD_reply")
    b.pointer(pinned, explicit=True)


def rewind_marked_by_the_zero_pointer(b):
    fork = b.assistant("M_kept")
    b.user("M_DEAD_prompt")
    b.assistant("M_DEAD_reply")
    b.pointer()
    b.pointer(ZERO, explicit=True)
    b.user("M_next", parent=fork)
    b.assistant("M_end")


def after_a_compaction(b):
    fork = b.assistant("M_OLD_summarized")
    kept = [b.user("M_kept"), b.assistant("M_kept_reply")]
    b.pointer()
    return fork, kept, b.compact(filler("summary", 40_000), kept)


def file_ends_at_the_summary(b):
    after_a_compaction(b)


def parent_before_the_boundary(b):
    carry_on(b, after_a_compaction(b)[0])


def incomplete_preserved_list(b):
    b.compact(f"M_summary {filler('summary', 40_000)}", [b.assistant("M_OLD_listed"), ZERO])
    carry_on(b, b.leaf)


def prompt_beside_a_notice_where_records_are_preserved(b):
    after_a_compaction(b)
    b.user("M_next")
    fork = b.assistant("M_end")
    b.user("M_taken_back")
    b.node("system", fork, subtype="away_summary", content="Away")
    b.pointer()


def the_same_after_parallel_calls(b):
    after_a_compaction(b)
    b.user("M_next")
    b.parallel("M_one", "M_two")
    fork = b.assistant("M_end")
    b.user("M_DEAD_taken_back")
    b.node("system", fork, subtype="away_summary", content="Away")
    b.pointer()


def last_reply_written_before_its_prompt_where_records_are_preserved(b):
    after_a_compaction(b)
    b.user("M_next")
    b.assistant("M_end")
    b.lines.append(b.lines.pop(-2))


def gap_below_a_stale_pointer_where_records_are_preserved(b):
    after_a_compaction(b)
    b.user("M_next")
    b.pointer()
    before = b.assistant("M_reply")
    stamp(b, b.user("M_last", parent=MISSING), 1, before)
    b.assistant("M_end")


def repeats_that_agree(b):
    b.add(b.record(b.assistant("M_twice")))
    carry_on(b, b.leaf)


SHAPES = [
    result_under_a_hook,
    message_typed_beside_a_parallel_result,
    second_result_and_plain_message_off_the_chain,
    notice_above_a_rewound_turn,
    forked_notices,
    pointer_on_a_parallel_sibling,
    partly_answered,
    call_cut_short_by_a_kill,
    links_through_progress,
    explicit_pin,
    rewind_marked_by_the_zero_pointer,
    file_ends_at_the_summary,
    parent_before_the_boundary,
    incomplete_preserved_list,
    prompt_beside_a_notice_where_records_are_preserved,
    the_same_after_parallel_calls,
    last_reply_written_before_its_prompt_where_records_are_preserved,
    gap_below_a_stale_pointer_where_records_are_preserved,
    repeats_that_agree,
]


@pytest.mark.parametrize("shape", SHAPES)
def test_shape_loads_and_compresses_as_the_client_sees_it(shape, tmp_path):
    b = Builder().turns(6, size=8000)
    b.user("Now the interesting part")
    shape(b)
    live = {marker for marker in markers(b.data().decode()) if not re.search("DEAD|OLD", marker)}

    conversation = loaded(b.data())
    assert conversation.errors == []
    assert markers(live_text(conversation)) == markers(resume(b.data()).text) == live

    _, output = compressed(b, tmp_path)
    retold = {"M_summary", "M_OLD_summarized", "M_OLD_listed"}  # A recap reads the history anew.
    assert markers(resume(output).text) - retold == live - retold
    assert b"M_DEAD" not in output.read_bytes()
