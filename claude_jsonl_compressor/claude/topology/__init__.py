"""Which records are live. Structure alone decides; no text is weighed here."""

from .conversation import Conversation, Mode
from .loading import analyze, load

__all__ = ["Conversation", "Mode", "analyze", "load"]
