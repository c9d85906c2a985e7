"""The page of `inspect --html`: one file, with no script and no request."""

from .document import render_page

__all__ = ["render_page"]
