"""Old clients keep a message typed while the model was busy only in the queue's log."""

import pytest

from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc
from tests.support.loading import markers, summary_text, words_in


def log(b, operation, content=None, **members):
    b.side(
        "queue-operation", operation=operation, **{"content": content} if content else {}, **members
    )


def busy(b, *operations, attached=None):
    b.user("Work on it")
    call = b.call()
    for operation in operations:
        log(b, *operation)
    b.result(call)
    if attached:
        b.queued(attached)
    b.assistant("Done with that")


def session():
    b = Builder()
    busy(b, ("enqueue", "M_delivered"), ("remove",))
    busy(b, ("enqueue", "M_NOT_pulled_back"), ("popAll", "M_NOT_pulled_back"))
    busy(b, ("enqueue", "M_NOT_never_sent"))
    notice = "<task-notification>M_NOT_notice</task-notification>"
    busy(b, ("enqueue", notice), ("enqueue", "M_second"), ("remove",), ("remove",))
    busy(b, ("enqueue", "M_once"), ("remove", "M_once"), attached="M_once")
    busy(b, ("enqueue", "M_next_turn"))
    log(b, "dequeue")
    b.user("M_next_turn")
    fork = b.assistant("Done")
    busy(b, ("enqueue", "M_NOT_rewound"), ("remove",))
    b.leaf = fork
    log(b, "enqueue", "M_NOT_cancelled")
    log(b, "remove", "M_NOT_cancelled", reason="cancelled")
    b.exchange()
    log(b, "enqueue", "M_NOT_after_the_turn")
    b.assistant("All done")
    log(b, "remove")
    return b.turns(30)


@pytest.mark.parametrize("trimmed_first", [False, True])
def test_only_what_was_delivered_on_the_live_branch_is_the_users(trimmed_first, home):
    path = home.install((b := session()).data())
    if trimmed_first:
        cjc("trim", path, *REPLACE)

    cjc("compress", path, "--deterministic-summary", *REPLACE)

    words = words_in(summary_text(path))
    assert markers(summary_text(path)) >= markers(words)
    assert markers(words) == {m for m in markers(b.data().decode()) if "NOT" not in m}
    assert "M_NOT" not in summary_text(path)
    assert words.count("M_once") == words.count("M_next_turn") == 1
    assert "[R1:L3] M_delivered" in words
    assert cjc("recall", path, "--anchor", "R1:L3")["hits"][0]["text"] == "M_delivered"
