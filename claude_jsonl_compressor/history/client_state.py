"""What start-up hooks told the model, through every round and compaction."""

from ..claude.transcript.state import StartUpOutput, start_up_outputs
from .timeline import Timeline


def start_up_context(timeline: Timeline) -> list[StartUpOutput]:
    """Each hook's newest output. The client repeats only those of hooks that fire again."""
    layers = {source.layer.round: source.layer for source, _ in timeline.stretches}
    return start_up_outputs((layers[n].transcript, layers[n].records) for n in sorted(layers))
