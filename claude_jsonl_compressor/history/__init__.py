"""What was live before: through every round of ours, and every compaction by the client."""
