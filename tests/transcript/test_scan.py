"""Indexing can stop at the start of any line, and go on later."""

import hashlib
import io

from claude_jsonl_compressor.claude.transcript.indexing import Indexer
from claude_jsonl_compressor.claude.transcript.reader import Scan, read_transcript
from tests.support.builder import Builder


def test_a_scan_that_goes_on_from_any_line_gives_the_same_index():
    session = Builder()
    session.turns(3)
    data = session.data()
    whole = read_transcript(io.BytesIO(data))
    for done, record in enumerate(whole.records):
        digest = hashlib.sha256(data[: record.offset])
        scan = Scan(Indexer(whole.estimator), digest, record.offset, done)
        assert scan.read(io.BytesIO(data), len(data)) == whole.records[done:]
        assert scan.fingerprint == whole.fingerprint
