"""One module for each family of commands: its own flags, and its text for people."""
