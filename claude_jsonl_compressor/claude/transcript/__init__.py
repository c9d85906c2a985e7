"""Turns a session's bytes into records.

`reader` streams the file, `parsing` decodes each line, and `indexing` makes its `Record`.

To support a new record type, add its name to `_TYPES` in `record_types`, which also lists
attachments and tools. If it has text that the client sends, read that in `content`. If a person
can speak in it, tell that in `speech`. Code outside this package asks `decoded`, and never JSON.
"""
