"""The client's folders: where sessions are, what they are called, and which are open."""
