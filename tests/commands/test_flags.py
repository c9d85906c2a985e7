"""Each command declares its flags itself, so these hold that none is missing or crossed."""

import json
import subprocess
import sys
from dataclasses import asdict
from importlib import import_module

import pytest

from claude_jsonl_compressor import Cut, Evidence, Options, Selection, SideRecords, Topic
from tests.support.cli import EXAMPLE, ROOT, refused, run

# Each field is the flag of the same name.
CHOICES = [
    Selection(resume_leaf="a-uuid"),
    Selection(strict_pointer=True),
    Selection(max_post_last_prompt_extension=3),
    Selection(preserve_physical_tail=True),
    Selection(preserve_physical_tail=True, single_resume_chain=True),
    SideRecords(checkpoint_policy="none", max_file_history_snapshots=4),
    SideRecords(keep_record_type=("kept",), drop_record_type=("dropped",)),
    Cut(target_ratio=0.5, min_recent_records=7, drop_thinking=True),
    Cut(target_estimated_tokens=5000, summary_char_budget=9000, trim_tail=True),
    Cut(preserve_prior_summaries_verbatim=True),
    Evidence(model_pack_char_budget=20_000, model_pack_estimated_token_budget=8000, split=True),
    Evidence(focus="the tests", handoff_summary="notes", importance_words=("word",)),
    Evidence(topic_patterns=(Topic("name", ("needle",)),)),
]
GROUPS = {Selection: "selection", SideRecords: "side_records", Cut: "cut", Evidence: "evidence"}
# For each command: its module, its other arguments, and the groups of flags that it takes.
COMMANDS = {
    "compress": ("compress", ["--deterministic-summary", "--dry-run"], GROUPS),
    "pack": ("pack", ["--output", "pack.md"], GROUPS),
    "check-summary": ("pack", ["--model-summary", "summary.md"], GROUPS),
    "trim": ("trim", ["--dry-run"], [Selection, SideRecords]),
    "inspect": ("inspect", [], [Selection]),
    "recap": ("recap", [], [Selection]),
    "validate": ("repair", [], [Selection]),
}


class Called(Exception):
    pass


def as_flags(chosen, folder):
    defaults = asdict(type(chosen)())
    for name, value in asdict(chosen).items():
        if value == defaults[name]:
            continue
        yield "--" + name.replace("_", "-")
        if name in ("handoff_summary", "importance_words", "topic_patterns"):
            (folder / name).write_text(value if isinstance(value, str) else json.dumps(value))
            yield folder / name
        elif value is not True:
            yield value[0] if isinstance(value, tuple) else value


@pytest.mark.parametrize("command", COMMANDS)
def test_each_flag_sets_the_option_of_its_name(command, tmp_path, monkeypatch):
    def operation(*arguments, **_):
        raise Called(arguments[-1])

    module, arguments, groups = COMMANDS[command]
    module = import_module(f"claude_jsonl_compressor.cli.commands.{module}")
    monkeypatch.setattr(module, command.replace("-", "_"), operation)
    monkeypatch.chdir(tmp_path)

    for chosen in (each for each in CHOICES if type(each) in groups):
        with pytest.raises(Called) as called:
            run(command, EXAMPLE, *arguments, *as_flags(chosen, tmp_path))
        [options] = called.value.args
        assert getattr(options, GROUPS[type(chosen)], options) == chosen


def test_ctrl_c_inside_a_command_is_explained(monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("claude_jsonl_compressor.cli.commands.recap.recap", interrupted)

    assert refused("recap", EXAMPLE)["code"] == "interrupted"


def test_every_option_is_tried():
    defaults = {n: v for group in asdict(Options()).values() for n, v in group.items()}
    tried = {n for chosen in CHOICES for n, v in asdict(chosen).items() if v != defaults[n]}

    assert tried == set(defaults)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["hook"], ["mcp_server", "operations.mod", "claude.topology"]),
        (["list"], ["claude.topology", "history"]),
        (["recall", EXAMPLE, "test"], ["operations.search", "rewrite"]),
        (["validate", EXAMPLE], ["operations.delivery", "model_summary"]),
        (["compactions", EXAMPLE], ["operations.stats", "rewrite"]),
    ],
    ids=lambda value: value[0],
)
def test_a_command_loads_only_what_it_needs(arguments, unwanted):
    probe = (
        "import sys; from claude_jsonl_compressor.cli import main;"
        "assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", probe, *arguments], cwd=ROOT)

    loaded = printed.decode().splitlines()[-1].split()
    assert [name for name in unwanted if f"claude_jsonl_compressor.{name}" in loaded] == []
