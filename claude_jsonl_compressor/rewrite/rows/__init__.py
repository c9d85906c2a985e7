"""A compaction inside the client, which takes rows where the other rewrites write bytes.

A row is a message. One handed back by its handle is kept whole, with the attachments and meta
records that hang on it. One that we build is text, calls and results, and nothing hangs on it.
"""
