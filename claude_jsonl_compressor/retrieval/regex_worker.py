"""Runs as a program of its own, since `re` can be stopped only by ending its process.

Reads `[pattern, seconds, texts]`. Writes where each text matches, or the pattern's fault.
"""

import json
import re
import signal
import sys
from itertools import islice

_MOST_COUNTED = 50


def main() -> None:
    source, seconds, texts = json.loads(sys.stdin.buffer.read())
    if hasattr(signal, "alarm"):  # Ends this process even where its parent is killed first.
        signal.alarm(int(seconds) + 2)
    try:
        pattern = re.compile(source, re.MULTILINE)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        json.dump(str(error), sys.stdout)
        return
    found = ([m.start() for m in islice(pattern.finditer(text), _MOST_COUNTED)] for text in texts)
    sys.stdout.write(json.dumps(list(found)))


if __name__ == "__main__":
    main()
