"""The session told in order, by extraction: find passages, choose their lines, lay them out."""
