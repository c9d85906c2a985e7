import pytest

from tests.masking.test_rules import BODY, made_up
from tests.support.builder import Builder
from tests.support.cli import cjc, run

KEY, PASSWORD = "sk-ant-api03-" + made_up(80), "Wq7" + made_up(11)
PEM = f"-----BEGIN PRIVATE KEY-----\n{BODY}\n-----END PRIVATE KEY-----"
PARTS = {s[at : at + 6] for s in (KEY[13:], PASSWORD, *BODY.split()) for at in range(len(s) - 5)}


@pytest.fixture
def session(home):
    built = Builder()
    for _ in range(2):
        built.user(f"Set up the deploy job for the staging bucket, with {KEY} as the key")
        built.exchange("Bash", {"command": "cat .env"}, f"PORT=80\nDB_PASSWORD={PASSWORD}")
        built.exchange("Bash", {"command": f"deploy {'--fast ' * 8}{KEY}"}, "deployed " * 400)
        built.result(built.call("Bash", {"command": "cat deploy.pem; false"}), PEM, error=True)
        built.assistant(f"The deploy job logs in with {PASSWORD} and then uploads.")
        built.user(f"The deploy certificate:\n{PEM}")
        built.compact("A summary")
    built.user(f"Now deploy again with {KEY}")
    built.assistant("Done")
    built.pointer(lastPrompt=f"Now deploy again with {KEY}")
    return home.install(built.data())


def leaks(text):
    return any(part in text for part in PARTS)


@pytest.mark.parametrize(
    "command",
    [
        "recap SESSION",
        "recap SESSION --target-estimated-tokens 1000",
        "search deploy",
        "search DB_PASSWORD",
        "search certificate",
        "search uploads",
        "list",
        "inspect SESSION",
        "compactions SESSION",
    ],
)
def test_secrets_are_masked_and_counted_unless_asked_for(session, command):
    command = [session if word == "SESSION" else word for word in command.split()]
    printed, found = run(*command).out, cjc(*command)

    assert not leaks(printed + str(found))
    assert found["secrets_masked"] and f"{found['secrets_masked']} secret" in printed
    shown = cjc(*command, "--show-secrets")
    assert leaks(str(shown)) and not shown["secrets_masked"]


def test_the_page_is_masked(session, tmp_path):
    cjc("inspect", session, "--html", page := tmp_path / "page.html")

    assert not leaks(page.read_text("utf-8"))
    assert "1 secret masked" in page.read_text("utf-8")


def test_titles_of_found_sessions_and_backups_are_masked(session):
    assert not leaks(str(cjc("find", session, "--backup")) + run("backups", "--all").out)


def test_recall_and_a_compression_stay_exact(session, tmp_path):
    assert PASSWORD in run("recall", session, "DB_PASSWORD").out
    Builder.continuing(session).turns(30).write(session)
    cjc("compress", session, "--deterministic-summary", "--output", out := tmp_path / "out.jsonl")
    assert KEY in out.read_text("utf-8")


@pytest.mark.parametrize(
    "named",
    [
        '     3\tDB_PASSWORD = "{}"',
        "database:\n  password: {}\n  port: 5432",
        '{{"client_secret": "{}", "port": 80}}',
        'password    = "{}"',
        "'password' => '{}',",
        "<password>{}</password>",
        "psql --password {}",
        "mysql -u root -p{} db",
        "curl -u admin:{} https://example.org",
        "Authorization: Bearer {}",
        "GITHUB_PAT={}",
        "密码：{}",
        "Connecting to postgres://admin:{}@db.example.org/app",
    ],
)
@pytest.mark.parametrize("is_trimmed", [False, True])
def test_a_secret_that_was_named_long_ago_is_masked_where_it_is_repeated(home, named, is_trimmed):
    built = Builder()
    built.user("Look around")
    output = "import os\n" * 300 + named.format(PASSWORD) + "\nimport re" * 300
    built.exchange("Read", {"file_path": "/app/settings.py"}, output)
    built.attachment("hook_success", hookEvent="PostToolUse", content="", stdout=output)
    for number in range(300):
        built.exchange("Read", {"file_path": f"/app/part{number}.py"}, f"size = {number}")
    built.user("How does it log in?")
    built.assistant(f"The walrus logs in with {PASSWORD} and then uploads.")
    built.pointer()
    session = home.install(built.data())
    if is_trimmed:
        cjc("trim", session, "--replace-original", "--confirm-session-closed")
        assert session.read_text("utf-8").count(PASSWORD) == 2  # The hook's, and the reply's.

    for command in (("recap", session), ("search", "walrus")):
        printed = run(*command).out
        assert "logs in with [masked]" in printed and not leaks(printed)


def test_so_is_one_that_was_named_forty_megabytes_ago(home):
    built = Builder()
    built.user("Look around")
    built.exchange("Read", {"file_path": "/app/settings.py"}, f"DB_PASSWORD={PASSWORD}")
    for number in range(400):
        built.exchange("Read", {"file_path": f"/app/part{number}.py"}, "size " * 20_000)
    built.user("How does it log in?")
    built.assistant(f"It logs in with {PASSWORD} and then uploads.")

    printed = run("recap", home.install(built.data())).out
    assert "logs in with [masked]" in printed and not leaks(printed)
