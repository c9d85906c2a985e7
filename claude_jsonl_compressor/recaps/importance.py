"""How much a message of the user's matters and what it is about, for when not all fit."""

from enum import IntEnum
from functools import lru_cache

from ..patterns import lazy_pattern


class Importance(IntEnum):
    BARE = 0  # An acknowledgement, or a command without arguments.
    REPEATED = 1  # A later message says the same, but for its figures.
    ORDINARY = 2
    WISH = 3
    FACT = 4
    RULE = 5  # Or a correction, which may take a rule back.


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
_RULE_PHRASES = lazy_pattern(
    r"from now on|under no circ|make sure|(?:^|[.!?,:;\n] ?|please )(?:don't|dont|do not)\b"
)
_IN_RULE_PHRASES = _words("now under sure don't dont not")  # Spares most messages the search.
_RULE_UNSPACED = lazy_pattern(
    "不要|不能|不得|不准|不许|禁止|必须|必須|永远|"
    "绝不|绝对|务必|絶対|必ず|ないで|常に|절대|항상|반드시|금지|지 마"
)
_WISH_UNSPACED = lazy_pattern("不用|别|只|应该|避免|记住|だけ|べき|避け|말고|않")
_CORRECTION = lazy_pattern(
    r"\b(?:actually|instead|scratch that|never ?mind|no longer|any ?more|from now on|after all"
    r"|changed? (?:of plans?|my mind)|second thoughts?|correction|disregard|take that back"
    r"|(?:forget|ignore|cancel|undo|strike) (?:that|it|what|about|my|the (?:last|earlier|rule))"
    r"|stattdessen|vergiss|doch nicht|nicht mehr|planänderung|finalement|oublie|plutôt"
    r"|changement de|olvida|en vez|en lugar|ya no|cambio de plan|esquece|em vez|invece"
    r"|забудь|вместо|больше не|отмена|передумал)"
    r"|算了|改用|改成|改为|不再|取消|作废|撤回|やっぱり|代わりに|取り消|撤回|대신|취소"
)
# A statement about the project: it has "we" or a verb of being, or a name with a figure in it.
_STATEMENT = lazy_pattern(
    r"^(?:fyi|note|btw|we|our|my|wir|unser\w*|nous|notre|nuestr\w+|usamos|мы|наш\w*)\b"
    r"|^(?:the|der|die|das|le|la|el) .{1,60}\b(?:is|are|lives?|runs?|uses?|ist|est|es|está)\b"
    r"|[a-z]-[a-z]+-?\d|\d\.\d|https?://|我们|我們|です|입니다"
)
_COMMON = _words(
    "the and for you are but not can all any was has had its our out use now how why who get let "
    "new one too yes that this with from have will then than them they what when your into also "
    "just like make more some does been here there please should would could about always never "
    "don't it's let's"
)
_SPACED_WORD = lazy_pattern(r"(?:(?![\u0e00-\u0eff\u2e80-\ud7ff])[^\W\d_]|'){2,}")
_UNSPACED_PAIR = lazy_pattern(r"(?=([\u0e00-\u0eff\u3040-\ud7ff]{2}))")
_STEM = 5  # Letters. "Migrate" and "migrations" are one subject.
_FIGURES = lazy_pattern(r"\d+")
_WORD = lazy_pattern(r"[\w']+")
_BARE_COMMAND = lazy_pattern(r"/[\w:-]+")
_SENTENCE = lazy_pattern(r"(?:[^.!?。！？\n]|[.!?](?=\S))+[.!?。！？]?")
_LONGEST_BARE = 40
_LONGEST_RULE = 300


def importance_of(text: str) -> Importance:
    plain = text.lower().replace("’", "'").strip()
    words = set(_WORD.findall(plain))
    if len(plain) <= _LONGEST_BARE and (words <= _ASSENT or _BARE_COMMAND.fullmatch(plain)):
        return Importance.BARE
    unspaced = "" if plain.isascii() else plain
    phrase = words & _IN_RULE_PHRASES and _RULE_PHRASES.search(plain)
    if words & _RULE or phrase or _RULE_UNSPACED.search(unspaced) or is_correction(plain):
        return Importance.RULE
    if len(plain) <= _LONGEST_RULE and plain[-1] not in "?？" and _STATEMENT.search(plain):
        return Importance.FACT
    if words & _WISH or _WISH_UNSPACED.search(unspaced):
        return Importance.WISH
    return Importance.ORDINARY


def is_correction(text: str) -> bool:
    """Whether a message opens by saying that it takes something back."""
    return bool(_CORRECTION.search(text[:_LONGEST_RULE].lower()))


def subjects_of(text: str) -> set[str]:
    """The stems of its words, and pairs of characters in scripts that have no spaces."""
    plain = text.casefold().replace("’", "'")
    words = (word for word in _SPACED_WORD.findall(plain) if len(word) > 2 and word not in _COMMON)
    return {*(word.removesuffix("s")[:_STEM] for word in words), *_UNSPACED_PAIR.findall(plain)}


def wording_of(text: str) -> str:
    """Two messages have this equal where they differ only in their figures."""
    return _FIGURES.sub("0", text.casefold())


@lru_cache(maxsize=256)
def rules_in(text: str) -> tuple[str, ...]:
    """The sentences of a long message that must outlive its shortening."""
    sentences = dict.fromkeys(s.strip() for s in _SENTENCE.findall(text) if len(s) <= _LONGEST_RULE)
    return tuple(s for s in sentences if importance_of(s) is Importance.RULE)
