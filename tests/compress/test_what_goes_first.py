"""When the user's words do not fit: pins stay, and what matters least goes."""

import pytest

from tests.support.builder import Builder, filler
from tests.support.cli import cjc, refused
from tests.support.loading import (
    compressed,
    summary_text,
    words_beside_a_summary,
    words_in,
)

STATUS = "<command-message>status</command-message><command-name>/status</command-name>"
TIGHT = ("--summary-char-budget", 4000)


def saying(*messages, then=150):
    b = Builder()
    for message in ("Build the importer", *messages):
        b.user(message)
        b.assistant("Noted")
    return b.turns(then, size=600)


def words(b, folder, *flags):
    return words_in(summary_text(compressed(b, folder, *flags)[1]))


@pytest.mark.parametrize(
    "rule",
    [
        "Never push to main.",
        "Looks fine, but don't touch the lock file",
        "绝对不要改数据库",
        "Das Schema niemals ändern",
    ],
)
def test_an_old_rule_outlives_newer_chatter(rule, tmp_path):
    kept = words(saying(rule), tmp_path, *TIGHT)

    assert rule in kept and "messages cut" in kept


def test_acknowledgements_and_bare_commands_go_before_anything_else(tmp_path):
    bare = ["ok", "Yes, go ahead!", "继续", "👍", STATUS]
    b = saying("use pnpm", *bare * 40, then=40)

    kept = words(b, tmp_path, *TIGHT)

    assert "use pnpm" in kept and "step001" in kept and 0 < kept.count("/status") < 40


def test_a_rule_in_the_middle_of_a_paste_stays(tmp_path):
    b = saying(
        f"{filler('a', 9000)}\nAlways keep the old column. Fine?\n{filler('b', 9000)}", then=20
    )

    kept = words(b, tmp_path, *TIGHT)

    assert "characters cut" in kept and "Always keep the old column." in kept


def test_a_first_prompt_that_fits_is_whole(tmp_path):
    b = Builder()
    b.user(first := filler("brief", 1500))

    assert first in words(b.turns(150, size=600), tmp_path, *TIGHT)


def test_a_pin_stands_first_and_whole_until_it_is_named(tmp_path):
    pin, other = f"pin: {filler('schema', 1100)}", "pin: staging is at port 8443"
    pins = (pin, other, "pin: use the blue theme", "unpin: Blue theme", "unpin: stag", "unpin:")

    kept = words(saying(*pins), tmp_path, *TIGHT)

    assert kept.index(pin) < kept.index(other) < kept.index("Build the importer")
    assert "use the blue theme" not in kept.partition("The others:")[0]


def test_pins_that_cannot_fit_are_an_error_until_one_is_unpinned(tmp_path):
    b = saying(f"pin: the glossary {filler('term', 12_000)}", "pin: tabs only")
    session = b.write(tmp_path / "s.jsonl")

    failure = refused("compress", session, "--deterministic-summary", "--dry-run", *TIGHT)
    assert (failure["code"], failure["pins"]) == ("pins-too-large", ["R1:L3", "R1:L5"])
    assert refused("recap", session, "--target-estimated-tokens", 1000)["code"] == "pins-too-large"
    assert filler("term", 12_000).strip() in words_beside_a_summary(session)

    b.user("unpin: glossary")
    b.assistant("Unpinned")
    assert "pin: tabs only" in words(b, tmp_path, *TIGHT)


def test_among_thousands_of_messages_a_pin_is_found_and_the_rest_are_counted(tmp_path):
    b = saying(*(f"pin: rule {n}" if n == 700 else f"Task {n}" for n in range(2500)), then=0)

    found = cjc("recap", b.write(tmp_path / "s.jsonl"))

    assert all(said in found["text"] for said in ("pin: rule 700", "Task 2499"))
    assert found["user_messages"] + found["user_messages_left_to_recall"] == 2501


def test_a_pin_that_was_taken_back_never_stands_without_saying_so(tmp_path):
    b = saying("pin: never touch billing", "unpin: billing")

    tight, roomy = words(b, tmp_path, *TIGHT), words(b, tmp_path)

    assert "unpin: billing" in tight and "] pin: never touch billing" not in tight
    assert "(the user took this pin back later) pin: never touch billing" in roomy
