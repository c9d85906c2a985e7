"""Planners: each turns a conversation into a `Plan`."""
