"""Runs the command line in this process. Every JSON output is held against its schema."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import typer
from jsonschema import Draft202012Validator

from claude_jsonl_compressor.cli import main
from claude_jsonl_compressor.cli.app import build_app

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples" / "session.jsonl"
EXAMPLE_SUMMARY = ROOT / "examples" / "summary.md"
REPLACE = ("--replace-original", "--confirm-session-closed")


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str


def run(*arguments, program=main):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = program([str(argument) for argument in arguments])
    return Run(status, out.getvalue(), err.getvalue())


@cache
def _validator(name):
    return Draft202012Validator(json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text()))


def conforming(value, schema):
    _validator(schema).validate(value)
    return value


def cjc(command, *arguments, status=0):
    """The JSON of a command that must give its result, with this exit status."""
    done = run(command, *arguments, "--json")
    assert done.status == status, done.out + done.err
    return conforming(json.loads(done.out), command)


def refused(*arguments, status=1):
    """The JSON of a command that must fail."""
    done = run(*arguments, "--json")
    assert done.status == status, done.out + done.err
    return conforming(json.loads(done.out), "failure")


def records(path):
    return [json.loads(line) for line in Path(path).read_bytes().split(b"\n") if line.strip()]


def tree(folder):
    """Every file under a folder with its bytes, to show that nothing was written."""
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def flags_by_command():
    commands = typer.main.get_command(build_app()).commands
    return {
        name: {flag for each in command.params for flag in each.opts if flag.startswith("-")}
        for name, command in commands.items()
    }
