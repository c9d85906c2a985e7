"""The real client against an API that refuses: it fails before the repair, and goes on after."""

import json

import pytest

from tests.repair import rejected as r
from tests.repair.running import rule_flags
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc, run
from tests.support.client import MockApi, run_client
from tests.support.strict_api import strict

ADVISOR = {"CLAUDE_CODE_ENABLE_EXPERIMENTAL_ADVISOR_TOOL": "1"}
STUCK = [
    (r.empty_name, "block-shapes"),
    (r.empty_error, "block-shapes"),
    (r.untyped_part, "block-shapes"),
    (r.stray_member, "drop-stray-members"),
    (r.unknown_part, "stub-rejected"),
    (r.heavy_image, "stub-oversized"),
    (r.foreign_redaction, "drop-thinking"),
    (r.foreign_server_id, "rename-tool-ids"),
    (r.orphaned_search, "tool-pairing"),
    (r.split_search, "tool-pairing"),
    (r.gone_tool, "drop-server-tools"),
]
HEALED = [
    (r.wrong_media_type, "block-shapes"),
    (r.vector_image, "stub-rejected"),
    (r.cut_image, "stub-rejected"),
    (r.empty_image, "block-shapes"),
    (r.encrypted_pdf, "stub-rejected"),
    (r.long_pdf, "stub-rejected"),
    (r.heavy_pdfs, "stub-oversized"),
    (r.foreign_thinking, "drop-thinking"),
    (r.stale_advice, "drop-server-tools"),
    (r.orphaned_advice, "tool-pairing"),
    (r.advice_split_by_reminder, "tool-pairing"),
    (r.advice_split_by_command, "tool-pairing"),
]


def rows(table):
    return pytest.mark.parametrize(("damage", "rule"), table, ids=[r[0].__name__ for r in table])


def damaged(damage):
    b = Builder().turns(2, "early")
    start = len(b.lines)
    damage(b)
    return b, range(start + 1, len(b.lines) + 1)


def resumed(home, session):
    """The exit status, and each request with the API's answer."""
    settings = ("--settings", '{"advisorModel":"opus"}')
    with MockApi(strict) as api:
        done = run_client(
            home, api, "-p", "Go on", "--resume", session.stem, *settings, env=ADVISOR
        )
    return done.returncode, [(request, strict(request)) for request in api.conversation_requests]


def assert_goes_on_at_once(home, session, builder):
    status, ((request, answer),) = resumed(home, session)
    sent = json.dumps(request["messages"])
    assert (status, answer) == (0, "ok")
    assert all(m in sent for m in ("early001", "M_SAID", "M_KEPT") if m.encode() in builder.data())


@rows(STUCK)
def test_validate_reads_the_stored_error_and_its_repair_unsticks_the_client(home, damage, rule):
    b, lines = damaged(damage)
    session = home.install(b.data())
    assert resumed(home, session)[0] == 1

    report = cjc("validate", session, status=1)
    first = report["findings"][0]
    assert (first["code"], first["rule"], first["line"] in lines) == ("session-stuck", rule, True)
    cjc("repair", session, *rule_flags(*report["cure"]["rules"]), *REPLACE)

    after = cjc("validate", session)
    assert (after["errors"], after["warnings"], after["cure"]) == (0, 0, None)
    assert_goes_on_at_once(home, session, b)


@rows(HEALED)
def test_what_the_client_heals_is_a_warning_and_is_mended_too(home, damage, rule):
    b, lines = damaged(damage)
    if damage is not r.heavy_pdfs:
        assert resumed(home, home.install(b.data()))[1][0][1] != "ok"
    b.user("Carry on")
    r.api_error(b)
    session = home.install(b.data())

    report = cjc("validate", session)
    first = report["findings"][0]
    assert (first["code"], first["rule"], first["line"] in lines) == ("session-stuck", rule, True)
    assert "gets over this by itself" in " ".join(run("validate", session).out.split())
    cjc("repair", session, *rule_flags(*report["cure"]["rules"]), *REPLACE)

    assert cjc("validate", session)["warnings"] == 0
    assert_goes_on_at_once(home, session, b)
