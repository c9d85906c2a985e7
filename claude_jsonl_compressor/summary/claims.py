"""The parts of a statement that code can hold against the records that it cites."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..packing.protocol import USER_WORDING
from ..text import one_line
from .anchors import CODE_SPAN, rewrite_anchors
from .faults import Fault, FaultCode
from .matching import has_path, has_prefix, has_quotation, missing_name
from .outline import Block
from .sources import Sources

_QUOTATION = re.compile(
    r'(?<![A-Za-z0-9\\])"((?:\\"|[^"])+)"|“([^“”]+)”|„([^“”]+)[“”]|«([^»]+)»|「([^」]+)」|『([^』]+)』|'
    r"(?<![\w'’])['‘](?=\S)((?:[^'‘’\n]|(?<=\w)['’](?=\w))+\s(?:[^'‘’\n]|(?<=\w)['’](?=\w))+)"
    r"(?<=\S)['’](?!\w)"
)
_URL = re.compile(r"https?://[!#-&*-;=?-Z^-~]+")
_HASH = re.compile(r"(?<![\w.-])(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}(?![\w-])", re.ASCII)
_NUMBERED_COMMIT = re.compile(r"(?<=\bcommit )\d{7,40}\b")
_EXTENSIONS = (
    "py|pyi|js|mjs|jsx|ts|tsx|go|rs|rb|java|kt|cpp|cs|ex|exs|php|swift|sh|ps1|sql|md|mdx|txt|"
    "json|jsonl|toml|yaml|yml|ini|cfg|html|css|csv|lock|xml|env"
)
_PATH = re.compile(
    r"(?<![\w./\\~-])(?:"
    rf"(?:[A-Za-z]:)?[\w./\\~@-]*\w\.(?:{_EXTENSIONS})(?!\w|\.\w)"
    r"|(?:~|\.{1,2}|[A-Za-z]:)?(?:[/\\][\w.@-]*\w){2,}"
    r"|(?:~|\.{1,2})/[\w.@-]*\w"
    r"|(?:src|lib|tests?|docs|bin|app|pkg|cmd)(?:/[\w.@-]*\w){2,}"
    r")",
    re.ASCII,
)
_PRODUCT = re.compile(r"[A-Z][A-Za-z0-9]*\.js")
_NUMBER = re.compile(r"(?<![\w.,:-])\d[\d,.]*\d(?![\w:-])")

_USER = r"(?:\b(?:user|human|person)(?:['’]s)?\b|用户|使用者|ユーザー|사용자)"
_ADDRESSED = re.compile(
    r"\b(?:told|tell\w*|asked|ask\w*|warn\w*|remind\w*|inform\w*|show\w*|offer\w*|answered|gave|"
    r"(?<!according )to|for|with)\s+the user\b(?!['’])",
    re.IGNORECASE,
)
_SPEECH = (
    r"(?:said|says?|wrote|writes|ask\w*|told|tells|instruct\w*|insist\w*|request\w*|stat\w+|"
    r"add\w*|repl\w+|answer\w*|demand\w*|requir\w+|want\w*|confirm\w*|approv\w+|clarif\w+|typed|"
    r"not\w+|specif\w+|decid\w+|agree\w*|order\w*|direct\w*|words|wording|rule|constraint|message|"
    r"prompt|quote|feedback|说|要求|表示|指出|強調|强调|回答|は|が)"
)
_LINK = (
    r"(?:that|to|for|on|saying|us|it|was|is|were|the assistant|claude|"
    r"explicitly|verbatim|exactly|again|mid-turn)"
)
_GIVEN_AS_USERS = re.compile(
    rf"{_USER}(?:(?:\s*\w+){{0,3}}?\s*{_SPEECH}(?:\s+{_LINK})*|[^.;\0]{{0,60}}[:：])?[\s,:：*()\[\]]*$",
    re.IGNORECASE,
)
_THEN_THE_USER = re.compile(
    rf"[\s,]*(?:(?:[—–(-]|said|wrote|per)\s*(?:the )?{_USER}\s*(?:[.,)\[]|$)"
    r"|(?:as )?the user (?:said|wrote|put))",
    re.IGNORECASE,
)
_OTHER_SPEAKER = re.compile(
    r"\b(?:assistant|claude|subagent|agent|summary|handoff|tool|hook|output|error|log|test|"
    r"reviewer|plan|skill|question)s?\b|助手|アシスタント",
    re.IGNORECASE,
)
_SHORT_TERM = 16


@dataclass(frozen=True, slots=True)
class Statement:
    block: Block
    anchors: tuple[str, ...]  # Its own, or those that it takes from the line beside it.
    lead_in: str = ""  # The text that introduces a quotation block or a sub-list.


@dataclass(frozen=True, slots=True)
class Claim:
    noun: str
    text: str
    holds: Callable[[str, str], bool]  # Given the claimed text, and a record's folded text.
    as_users: bool = False


def claims_in(statement: Statement, sources: Sources) -> list[Claim]:
    block = statement.block
    if block.kind == "code":
        return [Claim("code line", x, _has_code) for x in block.text.split("\n") if x.strip()]
    text = rewrite_anchors(block.text, sources.pack.citable, None)
    if block.kind == "quote" and not _QUOTATION.search(text):
        words = re.sub(r"[\[(][\s,;–-]*[\])]", "", text)
        return [Claim("quotation", words, has_quotation, _is_users(statement, "", words, ""))]
    spans = list(CODE_SPAN.finditer(text))
    masked = CODE_SPAN.sub(lambda span: "\1" * len(span[0]), text)
    claims, end = list[Claim](), 0
    for found in _QUOTATION.finditer(masked):
        start, stop = found.span(found.lastindex or 0)
        # A list of quotations has one speaker.
        listed = bool(claims) and re.fullmatch(
            r"[\s,;/\[\]]*(?:and|or|then)?\s*", masked[end : found.start()]
        )
        before, after = masked[: found.start()], masked[found.end() :]
        users = (
            claims[-1].as_users if listed else _is_users(statement, before, text[start:stop], after)
        )
        claims.append(Claim("quotation", text[start:stop], has_quotation, users))
        masked = before + "\0" * len(found[0]) + after
        end = found.end()
    claims += [Claim("name", s[2].strip(), _has_code) for s in spans if masked[s.start()] == "\1"]
    claims += [Claim("URL", url.rstrip(".,;:!?*`"), _has_url) for url in _URL.findall(masked)]
    masked = _URL.sub(" ", masked)
    claims += [
        Claim("path", p, _has_paths) for p in _PATH.findall(masked) if not _PRODUCT.fullmatch(p)
    ]
    masked = _PATH.sub(" ", masked)
    hashes = _HASH.findall(masked) + _NUMBERED_COMMIT.findall(masked)
    claims += [Claim("hash", found, has_prefix) for found in hashes]
    return claims + [Claim("number", number, _has_number) for number in _NUMBER.findall(masked)]


def _has_code(code: str, folded: str) -> bool:
    if _HASH.fullmatch(code) or _NUMBERED_COMMIT.search(f"commit {code}"):
        return has_prefix(code, folded)
    return missing_name(code, folded) is None


def _has_url(url: str, folded: str) -> bool:
    return has_path(url, folded)


def _has_paths(path: str, folded: str) -> bool:
    """`a.py/b.py` is a list of two, not a path."""
    return all(
        has_path(one, folded) for one in re.sub(rf"(\.(?:{_EXTENSIONS}))/", r"\1 ", path).split()
    )


def _has_number(number: str, folded: str) -> bool:
    return number in folded or number.replace(",", "") in folded


def _is_users(statement: Statement, before: str, words: str, after: str) -> bool:
    opens = not re.search(r"\w", before)
    before = statement.lead_in if opens and statement.lead_in else before
    clause = _ADDRESSED.sub("as the assistant", re.split(r"[.;]\s", before)[-1])
    named_user = [found.end() for found in re.finditer(_USER, clause, re.IGNORECASE)]
    other_speaks = _OTHER_SPEAKER.search(clause, named_user[-1] if named_user else 0)
    if _THEN_THE_USER.match(after):
        return True
    if _GIVEN_AS_USERS.search(clause):
        return not other_speaks or not clause.rstrip().endswith((":", "：")) or "told" in clause
    if statement.block.section != USER_WORDING:
        return False
    if other_speaks and (named_user or other_speaks[0].lower() not in ("test", "tests", "error")):
        return False
    return opens or len(words.encode()) > _SHORT_TERM


def claim_faults(statement: Statement, claims: list[Claim], sources: Sources) -> Iterator[Fault]:
    anchors, line = statement.anchors, statement.block.line
    together = " \n ".join(map(sources.text, anchors))
    for claim in claims:
        shown = f"The {claim.noun} `{one_line(claim.text, 70)}`"
        in_one = claim.noun == "quotation"
        texts = map(sources.text, anchors) if in_one else [together]
        if any(claim.holds(claim.text, text) for text in texts):
            if claim.as_users and not any(
                claim.holds(claim.text, sources.said(a)) for a in anchors
            ):
                yield _wrong_speaker(claim, statement, sources, shown)
            continue
        message = f"{shown} is not in {', '.join(anchors[:6])}."
        if claim.noun == "number":
            yield Fault(FaultCode.NUMBER, line, message, "Check it.")
        else:
            yield Fault(FaultCode.CLAIM, line, message, _fix(claim, statement, sources, together))


def _fix(claim: Claim, statement: Statement, sources: Sources, together: str) -> str:
    read = sources.said if claim.as_users else sources.text
    if found := sources.where(lambda a: claim.holds(claim.text, read(a)), statement.anchors[0]):
        return f"It is in {', '.join(found)}: cite the one that supports the statement."
    if claim.noun == "quotation":
        return "Copy the exact words, or paraphrase without quotation marks."
    name = missing_name(claim.text, together) if claim.holds is _has_code else None
    which = f" (`{one_line(name, 40)}` is missing)" if name and name != claim.text else ""
    return f"Spell it as a cited record does{which}, or leave it out."


def _wrong_speaker(claim: Claim, statement: Statement, sources: Sources, shown: str) -> Fault:
    anchor = next(a for a in statement.anchors if claim.holds(claim.text, sources.text(a)))
    said = sources.where(lambda a: claim.holds(claim.text, sources.said(a)), anchor)
    fix = (
        f"Cite {said[0]}, where the user says it."
        if said
        else (
            'Name the real speaker just before it (the assistant said "...", the earlier summary '
            'reports "..."), or drop the quotation.'
        )
    )
    kind = sources.pack.citable[anchor].kind
    message = f"{shown} is given as the user's, but {anchor} has it from: {kind}."
    return Fault(FaultCode.SPEAKER, statement.block.line, message, fix)
