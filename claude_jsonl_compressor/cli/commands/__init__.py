"""The commands, grouped by job.

A module is loaded whole, so a command imports inside its function what the others do not need.
"""
