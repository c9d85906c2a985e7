"""A compaction that a mod answered: kept rows are copies, and their results name the old calls."""

import pytest

from claude_jsonl_compressor.history.compactions import earlier_history
from tests.support.builder import Builder, filler
from tests.support.cli import cjc, run
from tests.support.client import resume
from tests.support.loading import compressed, live_text, loaded, markers
from tests.topology.shapes import mod_compaction, since


def work(b, label):
    """A turn with parallel calls. Returns its uuids."""
    prompt = b.user(f"M_ask_{label}")
    b.parallel(*(f"M_out_{label}{n} {filler(label, 4000)}" for n in range(3)))
    b.assistant(f"M_done_{label}")
    return since(b, prompt)


def summary_and_tail(b):
    work(b, "old")
    mod_compaction(b, "M_summary", *work(b, "kept"))


def stubs(b):
    old, kept = work(b, "old"), work(b, "kept")
    mod_compaction(b, old[0], old[-1], kept[0])
    call = b.record(kept[3])["message"]["content"][0]
    b.assistant(call, madeBy="other")  # A rebuilt call, whose result is kept by handle.
    b.lines[-1]["message"]["model"] = "<synthetic>"
    for original in kept[-2:]:
        copy = {**b.record(original), "uuid": f"c{original[1:]}", "copyOf": original}
        b.add({**copy, "parentUuid": copy.get("sourceToolAssistantUUID", b.leaf)})
        b.leaf = copy["uuid"]


def two_rounds(b):
    work(b, "old")
    rows = mod_compaction(b, "M_first", *work(b, "kept"))
    mod_compaction(b, "M_summary", *rows[1:], *work(b, "between"))


@pytest.mark.parametrize("shape", [summary_and_tail, stubs, two_rounds])
def test_it_loads_trims_and_compresses_as_the_client_sees_it(shape, tmp_path):
    b = Builder()
    shape(b)
    b.turns(8, "later")
    b.pointer()
    source, trimmed = b.write(tmp_path / "s.jsonl"), tmp_path / "t" / "s.jsonl"
    conversation, sent = loaded(b.data()), resume(source)

    assert [call for record in conversation.records for call in record.calls] == sent.tool_calls
    assert markers(live_text(conversation)) == markers(sent.text)
    assert "M_out_old0" not in sent.text
    assert {finding["severity"] for finding in cjc("validate", source)["findings"]} <= {"note"}
    assert cjc("repair", source, "--dry-run")["matches"] == []

    cjc("trim", source, "--output", trimmed)
    assert resume(trimmed).tool_calls == sent.tool_calls
    _, output = compressed(b, tmp_path)
    after = resume(output).tool_calls
    assert after
    assert after == sent.tool_calls[-len(after) :]
    for path in (source, trimmed, output):
        assert "M_out_old0" in run("recall", path, "M_out_old0").out.split("\n", 1)[1]


def history(b):
    conversation = loaded(b.data())
    records = [record for stretch in earlier_history(conversation) for record in stretch]
    return markers(b"".join(map(conversation.transcript.raw, records)).decode())


def rewind_to(b, prompt):
    b.user("M_instead", parent=b.record(prompt)["parentUuid"])
    b.assistant("M_reply")
    b.pointer()


@pytest.mark.parametrize("rounds", [1, 2, 3])
@pytest.mark.parametrize("compactions_since", [0, 1])
def test_a_rewind_to_a_copy_rewinds_the_originals_of_the_later_ones(rounds, compactions_since):
    b = Builder()
    work(b, "old")
    kept = work(b, "kept")
    rows = ["", *kept, *work(b, "DEAD")]
    for _ in range(rounds):
        rows = mod_compaction(b, "M_summary", *rows[1:])
    rewind_to(b, rows[1 + len(kept)])
    for _ in range(compactions_since):
        mod_compaction(b, "M_newer")

    found = history(b)

    assert {"M_ask_old", "M_out_old2", "M_done_kept"} <= found
    assert not [marker for marker in found if "DEAD" in marker]


def test_a_rewind_after_a_trim_reaches_the_originals_in_its_source(tmp_path):
    b = Builder()
    work(b, "old")
    kept = work(b, "kept")
    rows = mod_compaction(b, "M_summary", *kept, *work(b, "DEAD"))
    trimmed = tmp_path / "out" / "s.jsonl"
    cjc("trim", b.write(tmp_path / "s.jsonl"), "--output", trimmed)
    b = Builder.continuing(trimmed)
    rewind_to(b, rows[1 + len(kept)])
    b.write(trimmed)

    assert cjc("recall", trimmed, "M_ask_old")["total"] == 1
    assert "DEAD" not in str(cjc("recall", trimmed, "M_ask_DEAD M_out_DEAD0")["hits"])


def test_a_rewind_to_a_rebuilt_prompt_rewinds_the_turn_that_it_stood_for():
    b = Builder()
    kept, dead = work(b, "kept"), work(b, "DEAD")
    rows = mod_compaction(b, *kept, "M_ask_DEAD, shortened", dead[-1])
    rewind_to(b, rows[-2])

    assert history(b) == {"M_ask_kept", "M_done_kept", *(f"M_out_kept{n}" for n in range(3))}


def test_a_rewind_to_the_summary_takes_the_history_with_it():
    b = Builder()
    work(b, "DEAD")
    rewind_to(b, mod_compaction(b, "M_summary", *work(b, "DEAD_too"))[0])

    assert history(b) == set()
