"""One file for each command, named for it. Its `command` function is what runs."""
