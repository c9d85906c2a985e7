"""How much one of the user's messages matters, for when they do not all fit."""

import re
from enum import IntEnum
from functools import lru_cache


class Importance(IntEnum):
    BARE = 0  # An acknowledgement, or a command without arguments.
    ORDINARY = 1
    WISH = 2
    RULE = 3


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A message in a language that is not listed counts as ordinary.
_ASSENT = _words(
    "ok okay k y yes yeah yep yup sure fine good great nice cool perfect thanks thank thx ty you "
    "please pls go on ahead continue proceed next do it that sounds looks lgtm right done "
    "keep going carry alright awesome got very much a lot all ja danke weiter gut bitte oui merci "
    "continuer sí si vale gracias sigue continúa sim obrigado grazie да ок хорошо спасибо дальше "
    "продолжай 好 好的 是 是的 对 嗯 可以 行 "
    "继续 繼續 谢谢 謝謝 はい 了解 続けて ありがとう 네 응 좋아 계속 감사합니다"
)
_RULE = _words(
    "never always must mustn't forbidden prohibited rule rules nie niemals immer verboten jamais "
    "toujours interdit nunca jamás siempre sempre prohibido mai никогда всегда нельзя запрещено"
)
_WISH = _words(
    "don't dont not no should shouldn't only avoid stop instead prefer without unless remember "
    "important nicht kein keine nur pas seulement sólo solo não non не только без"
)
_RULE_PHRASES = re.compile(
    r"from now on|under no circ|make sure|(?:^|[.!?,:;\n] ?|please )(?:don't|dont|do not)\b"
)
_IN_RULE_PHRASES = _words("now under sure don't dont not")  # Spares most messages the search.
_RULE_UNSPACED = re.compile(
    "不要|不能|不得|不准|不许|禁止|必须|必須|永远|"
    "绝不|绝对|务必|絶対|必ず|ないで|常に|절대|항상|반드시|금지|지 마"
)
_WISH_UNSPACED = re.compile("不用|别|只|应该|避免|记住|だけ|べき|避け|말고|않")
_WORD = re.compile(r"[\w']+")
_BARE_COMMAND = re.compile(r"/[\w:-]+")
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|[.!?](?=\S))+[.!?。！？]?")
_LONGEST_BARE, _LONGEST_RULE = 40, 300


def importance_of(text: str) -> Importance:
    plain = text.lower().replace("’", "'").strip()
    words = set(_WORD.findall(plain))
    if len(plain) <= _LONGEST_BARE and (words <= _ASSENT or _BARE_COMMAND.fullmatch(plain)):
        return Importance.BARE
    unspaced = "" if plain.isascii() else plain
    phrase = words & _IN_RULE_PHRASES and _RULE_PHRASES.search(plain)
    if words & _RULE or phrase or _RULE_UNSPACED.search(unspaced):
        return Importance.RULE
    if words & _WISH or _WISH_UNSPACED.search(unspaced):
        return Importance.WISH
    return Importance.ORDINARY


@lru_cache(maxsize=256)
def rules_in(text: str) -> tuple[str, ...]:
    """The sentences of a long message that must outlive its shortening."""
    sentences = dict.fromkeys(s.strip() for s in _SENTENCE.findall(text) if len(s) <= _LONGEST_RULE)
    return tuple(s for s in sentences if importance_of(s) is Importance.RULE)
