"""Reading back what left a session, through every round and every compaction by the client."""
