"""Pass 1: source-anchored evidence for a model to summarize."""

from .building import Assignment, build_packs, merge_packs
from .document import Pack

__all__ = ["Assignment", "Pack", "build_packs", "merge_packs"]
