"""Runs the commands in bin/ straight from a checkout, with nothing installed but Python."""
