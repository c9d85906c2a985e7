"""Hiding passwords and keys in text that leaves its own session."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ..text import counted, one_line

if TYPE_CHECKING:
    from .rules import Rules

MASK = "[masked]"
_FIRST_BLOT = 0x100000  # A blot is a private-use character that stands for one of a secret's.
_BLOTS = 0xFFFE
_BLOT_RUN = "([\U00100000-\U0010fffd])\\1*"
_CUT = r"\s?\[?…(?: \d+ characters cut …)?\]?\s?"
_WORD = r"[A-Za-z][a-z_-]{,14}"
_SHORTEST_KNOWN = 6
_PIECE = 8  # A secret is recognized by any run of this many of its characters.
_SHORTEST_STUMP = 4
_REACH = 2000  # How far past a cut a rule may have to read.

_Found = tuple[int, int, str]  # A span, and the secret that it is all or part of.


class Masker:
    """Masks the texts of one reply, and counts the different secrets that it hid in them.

    A secret that it has seen once is hidden in later texts too, even in part and with no name
    beside it. With `show`, it changes nothing. No secret is ever sent anywhere to be verified.
    """

    def __init__(self, cache_dir: Path, *, show: bool = False) -> None:
        self._cache_dir, self._show = cache_dir, show
        self._pieces: dict[str, str] = {}  # For each run of characters, the secret that has it.
        self._searched: dict[str, list[_Found]] = {}
        self._known: set[str] = set()
        self._hidden: set[str] = set()

    @property
    def count(self) -> int:
        return len(self._hidden)

    def learn(self, text: str) -> None:
        """Note the secrets of a text from which parts will be shown."""
        if not self._show:
            self._find(text)

    def learn_keys(self, text: str) -> None:
        """Do as `learn`, for a text whose secrets with a name are learned in another way."""
        if not self._show:
            self._note(text[start:end] for start, end in self._rules.spans(text, by_name=False))

    def mask(self, text: str) -> str:
        if self._show:
            return text
        spans = [*self._find(text), *self._repeats(text), *self._stumps(text)]
        parts, done = [], 0
        for start, end, secret in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], MASK]
                self._hidden.add(secret)
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def line(self, text: str, limit: int) -> str:
        """Mask the text's start, and only then cut it to one line."""
        return self.cut(text[: limit * 8 + _REACH], lambda whole: one_line(whole, limit))

    def cut(self, text: str, excerpt: Callable[[str], str]) -> str:
        """Take an excerpt from a copy in which the secrets are gone and nothing has moved."""
        if self._show:
            return excerpt(text)
        parts, done, secrets = [], 0, list[str]()
        for start, end, secret in sorted(self._find(text)):
            if end > done:
                # Each secret has a character of its own, so those that are shown can be counted.
                blot = chr(_FIRST_BLOT + len(secrets) % _BLOTS)
                parts += [text[done:start], blot * (end - max(start, done))]
                secrets.append(secret)
                done = end

        def masked(blots: re.Match[str]) -> str:
            if (number := ord(blots[0][0]) - _FIRST_BLOT) >= len(secrets):
                return blots[0]
            self._hidden.add(secrets[number])
            return MASK

        shown = excerpt("".join([*parts, text[done:]]))
        return self.mask(re.sub(_BLOT_RUN, masked, shown) if secrets else shown)

    @cached_property
    def _rules(self) -> "Rules":
        from .rules import Rules  # Compiling them would slow the start of every command.

        return Rules(self._cache_dir)

    def _find(self, text: str) -> list[_Found]:
        if text in self._searched:
            return self._searched[text]
        found = [(start, end, text[start:end]) for start, end in self._rules.spans(text)]
        self._searched[text] = found
        self._note(secret for _, _, secret in found)
        return found

    def _note(self, secrets: Iterable[str]) -> None:
        for secret in set(secrets) - self._known:
            # A password that is a word, such as "postgres", is one only where it is named so.
            if len(secret) >= _SHORTEST_KNOWN and not re.fullmatch(_WORD, secret):
                self._known.add(secret)
                for at in range(len(secret) - _PIECE + 1):
                    self._pieces.setdefault(secret[at : at + _PIECE], secret)

    def _repeats(self, text: str) -> Iterator[_Found]:
        """Yield the known secrets, and those parts of them that no ordinary text would hold."""
        for secret in self._known:
            if secret in text:
                yield from ((*at.span(), secret) for at in re.finditer(re.escape(secret), text))
        pieces, at = self._pieces, 0
        while pieces and at <= len(text) - _PIECE:
            if (owner := pieces.get(text[at : at + _PIECE])) is None:
                at += 1
                continue
            end = at + _PIECE
            while end < len(text) and text[end + 1 - _PIECE : end + 1] in pieces:
                end += 1
            is_cut = "…" in text[max(at - 3, 0) : end + 3]
            if is_cut or self._rules.looks_random(text[at:end]):
                yield at, end, owner
            at = end

    def _stumps(self, text: str) -> Iterator[_Found]:
        """Yield the few characters of a known secret that are left on either side of a cut."""
        sizes = range(_SHORTEST_STUMP, _PIECE)
        starts = {secret[:size]: secret for secret in self._known for size in sizes}
        ends = {secret[-size:]: secret for secret in self._known for size in sizes}
        for cut in re.finditer(_CUT, text) if starts else ():
            for size in sizes:
                if secret := starts.get(text[max(cut.start() - size, 0) : cut.start()]):
                    yield max(cut.start() - size, 0), cut.start(), secret
                if secret := ends.get(text[cut.end() : cut.end() + size]):
                    yield cut.end(), cut.end() + size, secret


def masked_note(count: int) -> list[str]:
    """Return the line that tells the reader, or none where nothing was masked."""
    return [f"{counted(count, 'secret')} masked; --show-secrets shows them."] if count else []
