"""From the API's stored error to the record and the rule, and the one command that mends all."""

import json
import shlex

import pytest

from tests.repair import damage as d
from tests.repair import rejected as r
from tests.repair.running import around, found, repaired
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc, records, run
from tests.support.loading import codes

SHRINKS = [("trim",), ("compress", "--deterministic-summary", "--min-recent-records", 12)]


def ending_in(words, *damages, **fields):
    b = Builder().turns(10)
    for damage in damages:
        damage(b)
    b.user("Carry on")
    r.api_error(b, words, **fields)
    return b


def validated(builder, folder):
    return json.loads(run("validate", builder.write(folder / "s.jsonl"), "--json").out)


def wrapped(words, status=400):
    return f"API Error: {status} " + json.dumps({"type": "error", "error": {"message": words}})


def with_caller(b):
    r.returning(b, "ok")
    b.lines[-2]["message"]["content"][0]["caller"] = {"type": "direct"}


def sound_image(b):
    r.returning(b, [d.image()])


@pytest.mark.parametrize(
    ("words", "damage", "rule"),
    [
        (
            "messages.41.content.0.tool_use.caller: Extra inputs are not permitted",
            with_caller,
            "drop-stray-members",
        ),
        (
            "`tool_use` ids were found without `tool_result` blocks",
            d.unanswered_call,
            "tool-pairing",
        ),
        ("messages.43.content.0: `tool_use` ids must be unique", d.reused_id, "rename-tool-ids"),
        ("tool_use.id: String should match pattern", d.invalid_id, "rename-tool-ids"),
        ("messages: text content blocks must be non-empty", d.blank_prompt, "blank-text"),
        ("not valid JSON: no low surrogate in string", d.lone_surrogate, "lone-surrogates"),
        ("Invalid `signature` in `thinking` block", d.cut_signature, "thinking"),
        (
            "`thinking` blocks in the latest message cannot be modified",
            r.foreign_thinking,
            "drop-thinking",
        ),
        ("Could not process image", sound_image, "stub-rejected"),
        ("something that nobody has seen yet", sound_image, "stub-rejected"),
        ("something that nobody has seen yet", r.empty_error, "block-shapes"),
    ],
)
def test_the_wording_leads_to_the_rule_and_the_printed_command_mends_it(home, words, damage, rule):
    session = home.install(ending_in(wrapped(words), damage).data())

    first = json.loads(run("validate", session, "--json").out)["findings"][0]
    *_, losses, command = run("validate", session).out.splitlines()

    assert (first["code"], first["rule"], first["line"] > 40) == ("session-stuck", rule, True)
    assert words in first["message"] and "{" not in first["message"]
    assert losses.endswith(".") and command.startswith("Next: ")
    words = shlex.split(command)
    cjc(*words[words.index("repair") : -1], *REPLACE)
    assert found(session) == {} and "api-error-past" in codes(cjc("validate", session))
    assert cjc(*words[words.index("repair") : -1], *REPLACE)["operation_state"] == "unchanged"


def test_the_position_chooses_among_causes(tmp_path):
    def turn(b):
        r.empty_error(b)
        b.assistant("Noted")

    words = "messages.{}.content.0.tool_result: content cannot be empty if `is_error` is true"
    for place, line in ((42, 43), (46, 47), (47, 47)):  # The client may add messages of its own.
        b = ending_in(wrapped(words.format(place)), turn, turn)

        assert validated(b, tmp_path)["findings"][0]["line"] == line


def test_only_the_server_tool_that_the_error_names_goes(tmp_path):
    def search(b):
        r.served(b, "web_search", [])

    b = ending_in(wrapped("Tool reference 'mcp__gone__soil' not found"), search, r.gone_tool)

    _, output = repaired(b, tmp_path, "--rule", "drop-server-tools")

    assert "web_search_tool_result" in output.read_text()
    assert "tool_search_tool" not in output.read_text()


def test_only_an_image_that_no_request_has_passed_with_is_suspect(tmp_path):
    def accepted(b):
        sound_image(b)
        b.assistant("I see it")

    b = ending_in(wrapped("Could not process image"), accepted, sound_image)

    report, _ = repaired(b, tmp_path, "--rule", "stub-rejected")

    assert [match["line"] for match in report["matches"]] == [47]


def test_a_sound_image_stays_where_a_broken_one_explains_the_error(tmp_path):
    b = ending_in(wrapped("Could not process image"), r.cut_image, lambda b: b.user([d.image()]))

    report, _ = repaired(b, tmp_path, "--rule", "stub-rejected")

    assert [match["code"] for match in report["matches"]] == ["image-unreadable"]


def test_an_unknown_error_is_shown_with_a_way_out_that_works(tmp_path):
    report = validated(ending_in("API Error: 400 \x1b[31mfrobnication failed"), tmp_path)
    first = report["findings"][0]

    assert (report["ok"], first["code"], first["line"], report["cure"]) == (
        False,
        "session-stuck",
        40,
        None,
    )
    assert "400 frobnication failed" in first["message"]
    flags = first["remedy"].split("`")[1].split()
    cjc(*flags, tmp_path / "s.jsonl", "--deterministic-summary", "--output", tmp_path / "o.jsonl")
    assert found(tmp_path / "o.jsonl") == {}


@pytest.mark.parametrize(
    ("words", "fields"),
    [
        (wrapped("Overloaded", 529), {}),
        ("API Error: Connection error.", {}),
        ("Credit balance is too low", {"apiErrorStatus": 400, "error": "billing_error"}),
        ("You've hit your limit", {"error": "rate_limit"}),
        (wrapped("tools.3.custom.input_schema: Field required"), {}),
    ],
)
def test_an_error_that_the_history_did_not_cause_is_a_note(tmp_path, words, fields):
    report = validated(ending_in(words, r.foreign_thinking, **fields), tmp_path)

    assert (report["errors"], report["warnings"]) == (0, 0)
    assert "api-error-unrelated" in codes(report)


def test_an_error_that_a_reply_has_followed_or_a_rewind_has_left_is_no_finding(tmp_path):
    answered, rewound = ending_in(wrapped("M_ERROR")), ending_in(wrapped("M_ERROR"))
    answered.turn("more")
    rewound.user("Again", parent=rewound.lines[39]["uuid"])

    for b in (answered, rewound):
        assert "M_ERROR" not in json.dumps(validated(b, tmp_path))


def test_a_prompt_that_is_too_long_points_to_shrinking(tmp_path):
    first = validated(ending_in("Prompt is too long", error="invalid_request"), tmp_path)[
        "findings"
    ][0]

    assert (first["code"], first["rule"]) == ("session-stuck", None) and "`trim`" in first["remedy"]
    report = cjc("trim", tmp_path / "s.jsonl", "--output", tmp_path / "o.jsonl")
    assert "output-unsendable" not in codes(report) and found(tmp_path / "o.jsonl") == {}


def test_a_repair_of_something_else_leaves_the_session_stuck(tmp_path):
    _, output = repaired(ending_in(wrapped("no"), d.repeated_record, r.gone_tool), tmp_path)

    assert found(output)["session-stuck"] == "drop-server-tools"


@pytest.mark.parametrize("command", SHRINKS, ids=["trim", "compress"])
@pytest.mark.parametrize("damage", [r.empty_name, r.wrong_media_type, r.gone_tool, None])
def test_shrinking_warns_where_the_bad_block_stays(tmp_path, command, damage):
    b = Builder().turns(20)
    if damage:
        damage(b)
    if damage is r.gone_tool:  # Only the error tells.
        b.user("Carry on")
        r.api_error(b)

    report = cjc(*command, b.write(tmp_path / "s.jsonl"), "--dry-run")

    assert ("output-unsendable" in codes(report)) == bool(damage)


def test_the_cure_covers_damage_behind_a_gap_and_the_thinking_that_goes_stale(tmp_path):
    def damage(b):
        r.cut_image(b)
        b.assistant("Seen")
        d.missing_parent(b)
        b.assistant(d.thinking("Hm"), "Thought")

    report = validated(around(damage), tmp_path)

    assert report["cure"]["rules"] == ["thinking", "relink-parent", "stub-rejected"]
    assert len(report["cure"]["gives_up"]) == 3


def test_a_rule_that_would_decline_is_not_named(tmp_path):
    report = validated(around(lambda b: b.user("my words " * 700_000)), tmp_path)
    first = report["findings"][0]

    assert (first["code"], first["rule"], report["cure"]) == ("line-huge", None, None)
    assert "`compress`" in first["remedy"]


@pytest.mark.parametrize(
    ("before", "after", "is_buried"), [(30, 30, True), (1, 30, False), (30, 1, False)]
)
def test_a_title_far_from_both_ends_is_repeated(tmp_path, before, after, is_buried):
    b = Builder().turns(before)
    b.side("custom-title", customTitle="Garden")
    b.turns(after, "late").pointer()

    _, output = repaired(b, tmp_path)

    assert found(tmp_path / "source.jsonl") == (
        {"title-buried": "repeat-title"} if is_buried else {}
    )
    assert ("picker" in run("validate", tmp_path / "source.jsonl").out) == is_buried
    assert records(output) == b.lines + [b.lines[before * 4]] * is_buried
    assert found(output) == {}


def test_a_forks_own_title_wins_over_a_repeated_one(home):
    b = Builder().turns(30)
    b.side("custom-title", customTitle="Garden")

    fork = cjc("repair", home.install(b.turns(30, "late").data()), "--fork")["written"]["path"]

    assert "(repaired" in records(fork)[-1]["customTitle"]
