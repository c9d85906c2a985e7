"""Sessions for the tests of our compaction."""

import base64
import io

from PIL import Image

from tests.support.builder import Builder, filler

RULE = "Never touch the billing export.\n绝对不要"


def _png():
    file = io.BytesIO()
    Image.new("RGB", (40, 40), "teal").save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": _png()}}


def varied():
    """A rule, a rewind, and a last turn with a row of each kind that is kept or rebuilt."""
    b = Builder()
    b.user(RULE)
    fork = b.assistant("Understood")
    b.turn("REWOUND")
    b.leaf = fork
    b.turns(20)
    b.user([{"type": "text", "text": "Now the newest request"}, IMAGE])
    for number in range(12):
        b.exchange(output=filler(f"early{number}", 1000))
    b.think("Weighing it up", response="msg_write")
    b.assistant("Writing the file", response="msg_write")
    write = b.call(
        "Write", {"file_path": "/a", "content": filler("file", 9000)}, response="msg_write"
    )
    b.result(write, "File created")
    b.parallel("short", filler("bulky", 20_000), "brief")
    b.exchange(output=filler("long", 9000))
    b.queued("typed meanwhile")
    b.assistant("All is done")
    return b
