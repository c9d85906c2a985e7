"""Where a session's context goes, and how often sessions compact. Nothing here changes one."""
