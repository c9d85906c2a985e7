"""What start-up hooks told the model, through every round and compaction."""

from ..claude.transcript.state import StartUpOutput, start_up_outputs
from .history import History


def start_up_context(history: History) -> list[StartUpOutput]:
    """Each hook's newest output. The client repeats only those of hooks that fire again."""
    return start_up_outputs((source.transcript, source.records) for source in history.sources)
