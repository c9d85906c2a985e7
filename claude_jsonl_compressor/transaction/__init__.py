"""Durable writes: a path holds the whole old file or the whole new one, whatever happens."""
