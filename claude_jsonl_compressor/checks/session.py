"""Every finding about a loaded session."""

from ..findings import Finding
from ..topology import Conversation


def findings_of(conversation: Conversation) -> list[Finding]:
    return list(conversation.findings)
