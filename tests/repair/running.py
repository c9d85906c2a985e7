from tests.support.builder import Builder
from tests.support.cli import cjc, run


def around(damage, turns=2):
    """A session with the damage in its middle."""
    builder = Builder().turns(turns, "early")
    damage(builder)
    builder.assistant("Carrying on")
    builder.turns(turns, "late").pointer()
    return builder


def rule_flags(*rules):
    return [word for rule in rules for word in ("--rule", rule)]


def repaired(source, folder, *flags):
    """The report and the output's path. `source` is a builder or bytes."""
    path, output = folder / "source.jsonl", folder / "repaired.jsonl"
    path.write_bytes(source if isinstance(source, bytes) else source.data())
    return cjc("repair", path, "--output", output, *flags), output


def found(path):
    """The rule for each finding that is a fault, or that a rule mends."""
    report = cjc("validate", path, status=run("validate", path).status)
    return {
        f["code"]: f["rule"] for f in report["findings"] if f["rule"] or f["severity"] != "note"
    }


def without_round(path):
    """The output's bytes, less the one line that records where the source is kept."""
    lines = path.read_bytes().splitlines(keepends=True)
    (own,) = [line for line in lines if b'"type":"jsonl-compressor-round"' in line]
    return b"".join(line for line in lines if line is not own)
