"""The parts of a statement that code can hold against the records that it cites."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..text import one_line
from .faults import Fault, FaultCode
from .matching import (
    changed_figures,
    fold,
    has_path,
    has_prefix,
    has_quotation,
    has_quotation_with_negations,
    missing_name,
)
from .outline import CODE_SPAN, Block, rewrite_anchors
from .pack.protocol import USER_WORDING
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
    r"|(?:[\w@-]{2,}/)+[\w.@-]*\w\w\.[a-z][a-z0-9]{0,5}(?![\w/]|\.\w)"
    r"|(?:~|\.{1,2}|[A-Za-z]:)?(?:[/\\][\w.@-]*\w){2,}"
    r"|(?:~|\.{1,2})/[\w.@-]*\w"
    r"|(?:src|lib|tests?|docs|bin|app|pkg|cmd)(?:/[\w.@-]*\w){2,}"
    r")",
    re.ASCII,
)
_NEGATING = re.compile(
    r"n['’]t\b|\b(?:no\b|not\b|never|without|against|cannot|forb|prohibit|avoid|ban(?:s|ned)?\b|"
    r"rul\w+ out|"
    r"reject|refus|disallow|stop|instead)",
    re.IGNORECASE,
)
_PRODUCT = re.compile(r"[A-Z][A-Za-z0-9]*\.js")
_NUMBER = re.compile(r"(?<![\w.,:-])\d[\d,.]*\d(?![\w:-])")

# Whether a statement gives some words as the user's is a heuristic, for English above all.
_USER = r"(?:\b(?:user|human|person)(?:['’]s)?\b|用户|使用者|ユーザー|사용자)"
_ADDRESSED = re.compile(
    r"\b(?:told|tell\w*|ask\w*|warn\w*|remind\w*|inform\w*|show\w*|offer\w*|answered|gave|"
    r"(?<!according )to|for|with)\s+the user\b(?!['’])",
    re.IGNORECASE,
)
_SAYS = r"(?:said|says|wrote|writes|typed|replied|insisted|put it)"
_SPEECH = (
    rf"(?:{_SAYS}|ask(?:ed|s)|told|tells|instruct(?:ed|s|ion)|insists|request(?:ed|s)?|state[ds]|"
    r"add(?:ed|s)|repl(?:y|ies)|answer(?:ed|s)?|demand(?:ed|s)?|require(?:d|s|ment)|want(?:ed|s)|"
    r"confirm(?:ed|s)|clarifie[ds]|note[ds]|specifie[ds]|decided|ordered|directed|words|wording|"
    r"rule|constraint|message|prompt|quote|feedback|说|要求|表示|指出|強調|强调|回答|は|が)"
)
_LINK = (
    r"(?:that|to|for|on|us|it|was|is|were|the assistant|claude|explicitly|verbatim|exactly|again)"
)
_JUST_BEFORE = r"[\s,:：*()\[\]]*$"
_SPEAKS = re.compile(
    rf"{_USER}(?:(?:\s*\w+){{0,3}}?\s*{_SPEECH}(?:\s+{_LINK})*)?{_JUST_BEFORE}", re.IGNORECASE
)
# The user is the subject, and some words stand between the verb, or a colon, and the quotation.
_LEADS_UP = re.compile(
    rf"(?:^\W*|\bthe |[(,] ?){_USER}"
    rf"(?:[^.;\0]{{0,60}}[:：]|(?:\s+\w+)?\s+{_SAYS}\b(?:(?!\babout\b)[^.;\0]){{0,30}}){_JUST_BEFORE}",
    re.IGNORECASE,
)
_THEN_THE_USER = re.compile(
    rf"[\s,]*(?:(?:[—–(-]|said|wrote|per)\s*(?:the )?{_USER}\s*(?:[.,)\[]|$)"
    rf"|(?:as )?the user {_SAYS})",
    re.IGNORECASE,
)
_OTHER_SPEAKER = re.compile(
    r"\b(?:assistant|claude|subagent|agent|summary|handoff|reviewer)s?\b|助手|アシスタント|"
    # These are as often the topic as the speaker, so they count only next to the quotation.
    r"\b(?:tool|hook|output|error|log|test|plan|skill|question|file|option)s?\b"
    rf"(?:\s+\w+){{0,2}}{_JUST_BEFORE}",
    re.IGNORECASE,
)
_SAYS_NEXT = re.compile(rf"{_USER}\s+(?:said|wrote):?\s*$", re.IGNORECASE)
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
    claims += [
        Claim("name", span[2].strip(), _has_code, code_given_as_users(masked[: span.start()]))
        for span in spans
        if masked[span.start()] == "\1"
    ]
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
    before = before if re.search(r"\w", before) else statement.lead_in
    by_default = statement.block.section == USER_WORDING
    return given_as_users(before, words, after, by_default=by_default)


def claim_faults(statement: Statement, claims: list[Claim], sources: Sources) -> Iterator[Fault]:
    anchors, line = statement.anchors, statement.block.line
    together = sources.together(anchors)
    yield from _figure_faults(statement, sources, together)
    for claim in claims:
        shown = f"The {claim.noun} `{one_line(claim.text, 70)}`"
        in_one = claim.noun == "quotation"
        texts = map(sources.text, anchors) if in_one else [together]
        if any(claim.holds(claim.text, text) for text in texts):
            if claim.as_users and not any(
                claim.holds(claim.text, sources.said(a)) for a in anchors
            ):
                yield _wrong_speaker(claim, statement, sources, shown)
            elif claim.as_users and in_one and _reverses(claim, statement, sources):
                message = f"{shown} leaves out the user's negation, and reverses the meaning."
                yield Fault(FaultCode.CLAIM, line, message, "Quote it with its `not` or `never`.")
            continue
        message = f"{shown} is not in {', '.join(anchors[:6])}."
        if claim.noun == "number":
            yield Fault(FaultCode.NUMBER, line, message, "Check it.")
        else:
            yield Fault(FaultCode.CLAIM, line, message, _fix(claim, statement, sources, together))


def _figure_faults(statement: Statement, sources: Sources, together: str) -> Iterator[Fault]:
    text = rewrite_anchors(statement.block.text, sources.pack.citable, None)
    # An older pack did not state this rule, and its summary was accepted without it.
    code = FaultCode.CLAIM if sources.pack.states_figure_rule else FaultCode.NUMBER
    if statement.block.kind == "text":
        prose = fold(_PATH.sub(" ", _URL.sub(" ", CODE_SPAN.sub(" ", text))))
        for claimed, stated in changed_figures(prose, together):
            message = f"The figure `{claimed}` is `{stated}` in {', '.join(statement.anchors[:6])}."
            fix = "Copy the figure, or cite the record that has yours. Spell out your own counts."
            yield Fault(code, statement.block.line, message, fix)


def _reverses(claim: Claim, statement: Statement, sources: Sources) -> bool:
    if _NEGATING.search(statement.lead_in + statement.block.text.replace(claim.text, "")):
        return False
    return not any(
        has_quotation_with_negations(claim.text, sources.said(a)) for a in statement.anchors
    )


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


def given_as_users(before: str, words: str, after: str, *, by_default: bool) -> bool:
    """Tell whether the statement gives `words` as the user's.

    `by_default` is for a section in which a quotation with no speaker is the user's.
    """
    clause = _ADDRESSED.sub("as the assistant", re.split(r"[.;]\s", before)[-1])
    if _THEN_THE_USER.match(after) or _SPEAKS.search(clause):
        return True
    named_user = [found.end() for found in re.finditer(_USER, clause, re.IGNORECASE)]
    if _OTHER_SPEAKER.search(clause, named_user[-1] if named_user else 0):
        return False
    if _LEADS_UP.search(clause):
        return True
    return by_default and (not re.search(r"\w", clause) or len(words.encode()) > _SHORT_TERM)


def code_given_as_users(before: str) -> bool:
    """Backticks mostly hold a name, so only the plainest wording makes them speech."""
    return bool(_SAYS_NEXT.search(before))
