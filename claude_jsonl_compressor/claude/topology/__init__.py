"""Which records are live. Structure alone decides; no text is weighed here."""

from .conversation import Conversation, Mode, analyze, load

__all__ = ["Conversation", "Mode", "analyze", "load"]
