"""Whether a statement gives some words as the user's. A heuristic, for English above all."""

import re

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


def given_as_users(before: str, words: str, after: str, *, by_default: bool) -> bool:
    """`by_default` is for a section in which a quotation with no speaker is the user's."""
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
