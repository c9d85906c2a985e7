"""The client's files: parsing and indexing a session, finding its live branch, finding sessions."""
