interface:
  display_name: "Claude Code session compressor"
  short_description: "Shrink, repair or inspect a Claude Code session"
  default_prompt: "Use $jsonl-compressor to inspect my Claude Code session and shrink it safely."
