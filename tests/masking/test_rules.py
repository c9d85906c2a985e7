"""Every key here is made up as the test runs."""

import random
import socket
import string
import subprocess
import sys

import pytest

from claude_jsonl_compressor.masking import Masker
from claude_jsonl_compressor.text import one_line, shorten
from tests.support.isolation import ROOT

chance = random.Random(7)


def made_up(length, alphabet=string.ascii_letters + string.digits):
    return "".join(chance.choices(alphabet, k=length))


HEX, UPPER = "0123456789abcdef", string.ascii_uppercase + string.digits
PREFIXES = "sk-ant-api03- sk-proj- sk_live_ ghp_ github_pat_ glpat- AIza hf_ npm_ gsk_ xai- whsec_"
BODY = "\n".join(made_up(64) for _ in range(4))
SECRETS = [
    *(("Use {} for now.", prefix + made_up(36)) for prefix in PREFIXES.split()),
    ("The id is {}.", "AKIA" + made_up(16, UPPER)),
    ("Mail goes by {} today", f"SG.{made_up(22)}.{made_up(43)}"),
    ("Got {} back", f"eyJ{made_up(30)}.eyJ{made_up(60)}.{made_up(43)}"),
    ("aws_secret_access_key = {}", made_up(20) + "/" + made_up(19)),
    ("DEBUG=true\nDB_PASSWORD={}\nPORT=80", "correcthorse"),
    ("     3→export SMTP_PASS='{}'", "two words!"),
    ("REDIS_PASSWORD={}", "p4ss(w0rd)&x"),
    ("SESSION_SECRET={}", made_up(32, HEX)),
    ("MAPS_KEY={}", made_up(32, HEX)),
    ("ACME_THING={}", made_up(40)),
    ("      POSTGRES_PASSWORD: {}", "opensesame"),
    ("postgres://app:{}@db.internal:5432/app", "hunter"),
    ("redis://:{}@cache", "a@b#c9"),
    ('{{"client_secret": "{}"}}', made_up(24)),
    ('apiKey: "{}",', made_up(32, HEX)),
    ("The password is {}.", "Tr0ub4dor-3"),
    ("https://example.com/?access_token={}&page=2", made_up(30)),
    ("curl -H 'Authorization: Bearer {}' example.com", made_up(32, HEX)),
    ("curl -u me:{} example.com", "s3same"),
    ("curl -u me:{} example.com", "swordfish"),
    ("JWT_SECRET={}\nPORT=80", "my long phrase"),
    ("DB_PW={}", "Sword.Fish"),
    ("db:\n  password: {}\n", "correcthorse"),
    ("Server=db;User Id=sa;Password={};Pooling=no", "Swordfish"),
    ("https://{}@example.com/app.git", made_up(40, HEX)),
    ("amqp://app:{}@queue", "ab/cd+ef"),
    ("My API key is {}", made_up(32, HEX)),
    ("Use the token {} there", made_up(32)),
    ("<password>{}</password>", "opensesame7"),
    ("deploy --token {} --now", made_up(24)),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", BODY),
    ("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\nThe rest is cut.", BODY),
]
ORDINARY = f"""
commit {made_up(40, HEX)} [R1:L42] sha256:{made_up(64, HEX)}
session 5f0c2a1e-7b3d-4c8e-9a6f-1d2e3f4a5b6c, toolu_01{made_up(22)}
password = request.form["password"]; token = self.next_token(); connect(password=password)
interface Login {{ password: string; apiKey: ApiKeyV2 }}
API_KEY=your-key-here
SECRET_KEY=${{SECRET_KEY}}
GITHUB_TOKEN: ${{{{ secrets.GITHUB_TOKEN }}}}
MAX_TOKENS=4096
def sign(private_key: Ed25519PrivateKey): return "sk-ecdsa-sha2-nistp256"
PWD=/home/me/app
SSH_KEY_PATH=~/.ssh/id_ed25519
--- PASS: TestParse2Files (0.00s)
postgres://app:${{PASSWORD}}@db/app http://localhost:3000/@vite/client git@example.com:me/app.git
if line == "-----BEGIN PRIVATE KEY-----": task-runner-with-a-long-name2
"integrity": "sha512-{made_up(86)}=="
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.mark.parametrize(("form", "secret"), SECRETS, ids=range(len(SECRETS)))
def test_the_secret_goes_and_all_else_stays(cache, form, secret):
    masker = Masker(cache)

    assert masker.mask(form.format(secret)) == form.format("[masked]")
    assert masker.count == 1


def test_ordinary_text_stays(cache):
    assert Masker(cache).mask(ORDINARY) == ORDINARY


def test_no_cut_lets_a_part_of_a_key_out(cache):
    secret = made_up(40)
    text = f"{'Some words. ' * 3}API_TOKEN={secret} {'More words. ' * 9}"
    parts = {secret[at : at + 4] for at in range(37)}
    for limit in range(40, 130):
        masker = Masker(cache)
        masker.learn(text)
        shown = masker.mask(shorten(text, limit)) + masker.mask(one_line(text, limit))
        shown += Masker(cache).cut(text, lambda whole, at=limit: whole[at:])
        assert not any(part in shown for part in parts), shown


def test_the_library_is_imported_once_and_never_reaches_for_the_network(tmp_path, monkeypatch):
    key = "AKIA" + made_up(16, UPPER)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("It went online."))
    assert Masker(tmp_path).mask(key) == "[masked]"
    again = (
        "import sys, pathlib; from claude_jsonl_compressor.masking import Masker;"
        "print(Masker(pathlib.Path(sys.argv[1])).mask(sys.argv[2]), 'requests' in sys.modules)"
    )
    command = [sys.executable, "-c", again, tmp_path, key]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == "[masked] False\n"

    [copy] = tmp_path.glob("*.json")
    copy.write_text("torn")
    assert Masker(tmp_path).mask(key) == "[masked]"
