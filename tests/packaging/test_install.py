import shutil
import sys

import pytest

from tests.packaging.tools import (
    NAME,
    REPAIR,
    bare_python,
    copy_project,
    find_python,
    program,
    run,
    run_main_job,
    site_packages,
)
from tests.support.isolation import ROOT


def wheel(source):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    git = (program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run(*git, *step, cwd=source)
    return f"git+{source.as_uri()}"


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.json")}


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_a_wheel_and_a_git_url_install_outside_the_checkout(tmp_path, version):
    python = bare_python(tmp_path / "python", find_python(version))
    pip = (sys.executable, "-m", "pip", "--python", python)
    # One environment serves both, as fetching the dependencies takes most of the time.
    for package in (wheel, git_url):
        source = copy_project(tmp_path / "source")
        run(*pip, "install", "--no-compile", package(source))
        shutil.rmtree(source)
        check_installation(python, tmp_path / package.__name__)
        run(*pip, "uninstall", "--yes", NAME)
        assert not python.with_name(NAME).exists()


def check_installation(python, folder):
    run_main_job(folder, python.with_name(NAME))
    for command in ("cjc", REPAIR):
        assert run(python.with_name(command), "--help").stdout
    data = site_packages(python) / "claude_jsonl_compressor" / "data"
    assert (data / "SKILL.md").read_bytes() == (ROOT / "SKILL.md").read_bytes()
    assert contents(data / "schemas") == contents(ROOT / "schemas") != {}
    assert "compress" in completions(python.parent, NAME, "comp")
    assert "--model-summary" in completions(python.parent, "cjc", "compress", "--model-s")


@pytest.mark.parametrize("command", [NAME, "cjc"])
def test_completion_works_through_the_launcher(command):
    assert "compress" in completions(ROOT / "bin", command, "comp")


def completions(folder, *words):
    """What bash offers for the last word, once it has loaded the command's completion script."""
    script = """
        PATH="$0:$PATH"
        "$1" --show-completion > "$HOME/completion.bash" && source "$HOME/completion.bash" || exit
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        registered=($(complete -p "$1")) || exit
        "${registered[${#registered[@]} - 2]}" "$1"
        printf '%s\\n' "${COMPREPLY[@]}"
    """
    path = f"{folder}:{sys.prefix}/bin"  # The launchers want a python3 with the dependencies.
    return run(program("bash"), "-c", script, path, *words).stdout.split()
