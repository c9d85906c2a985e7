"""Finding the secrets that a recap may quote, for one that leaves its own session."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from ..history import History
from ..history.secrets import messages_with_secrets
from ..masking import Masker

_ANCHOR = re.compile(r"R\d+:L\d{1,12}")


def learn_secrets(masker: Masker, history: History, recap: str, files: Iterable[str]) -> None:
    """`files` are the whole texts of those that the recap shows in part."""
    for message in messages_with_secrets(history):
        masker.learn(message.text)
    for whole in chain(files, _quoted_records(history, recap)):
        masker.learn_keys(whole)


def _quoted_records(history: History, text: str) -> Iterator[str]:
    """Yield the whole of each record that the recap may quote a part of.

    A key that was cut in two can be recognized only there. Applying every rule to every record
    would cost more than the recap.
    """
    anchors = set(_ANCHOR.findall(text))
    records = history.records
    cited = history.anchored(anchors, range(len(records)))
    calls = {call for at in cited for call in records[at].calls + records[at].results}
    paired = (answer[:2] for answer in history.answers() if answer.call in calls)
    yield from (history.at(at).content.full_text for at in {*cited, *chain(*paired)})
