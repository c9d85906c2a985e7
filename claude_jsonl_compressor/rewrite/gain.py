"""Whether a rewrite saves enough to be worth its risk, and meets its target."""

from ..claude.topology import Conversation
from ..claude.topology.cut import NothingToGain, TargetNotReached

LEAST_SAVING = 0.05


def is_worthwhile(source: Conversation, tokens: int, size: int) -> bool:
    """Whether an output of these tokens and bytes saves enough of either."""
    most = 1 - LEAST_SAVING
    return tokens < source.tokens * most or size < source.transcript.fingerprint.size * most


def require_gain(source: Conversation, output: Conversation, target: int | None = None) -> None:
    if target and output.tokens > target:
        raise TargetNotReached(
            f"The output would be about {output.tokens:,} tokens, over the target of {target:,}.",
            remedy="Raise the target.",
        )
    needed = target is not None and source.tokens > target
    if not needed and not is_worthwhile(source, output.tokens, output.transcript.fingerprint.size):
        raise NothingToGain(
            f"The session would go from about {source.tokens:,} tokens to {output.tokens:,}, "
            "and save under 5% of its bytes too."
        )


def require_fewer_tokens(source: Conversation, output: Conversation, target: int | None) -> None:
    """A summary gives up detail, which a smaller file alone does not pay for."""
    if output.tokens > source.tokens:
        raise NothingToGain(
            f"A summary would add tokens: from about {source.tokens:,} to {output.tokens:,}.",
            remedy="`trim` drops what the client does not send, and keeps every turn.",
        )
    require_gain(source, output, target)
