"""`inspect` on a session that the API refuses."""

import shlex

from tests.repair.rejected import api_error, empty_name
from tests.support.cli import cjc, refused, run

EMPTY_NAME = "API Error: 400 messages.7.content.0.tool_use.name: String should have at least 1 char"


def test_the_reason_comes_first_and_the_advice_is_to_validate(session, saved, tmp_path):
    empty_name(session.turns(2))
    api_error(session, EMPTY_NAME)
    found = cjc("inspect", saved(), "--html", page := tmp_path / "page.html")
    assert found["findings"][0]["code"] == "session-stuck"
    assert found["advice"]["command"] == "validate"
    html = page.read_text()
    assert html.index("String should have") < html.index("Turns left")
    out = run("inspect", saved()).out
    assert "String should have" in " ".join(out.partition("\n\n")[0].split())
    assert shlex.split(out.splitlines()[-1])[-2:] == ["validate", str(saved())]


def test_a_prompt_that_is_too_long_calls_for_shrinking_whatever_the_gauge_says(session, saved):
    session.turns(30).user("go on")
    api_error(session, "Prompt is too long")
    found = cjc("inspect", saved())
    assert (found["findings"][0]["code"], found["advice"]["command"]) == ("session-stuck", "trim")


def test_a_refusal_leads_with_the_reason_too(session, saved):
    session.turns(2).user("run it")
    session.result("toolu_never_called")
    session.user("go on")
    code = refused("inspect", saved())["code"]
    api_error(session, "API Error: 400 unexpected `tool_use_id` found in `tool_result` blocks")
    failure = refused("inspect", saved())
    assert failure["code"] == code and "unexpected `tool_use_id`" in failure["message"]
