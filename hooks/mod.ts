// Claude Code runs this itself. Python makes every decision that it can; operations/mod.py answers.

import type { On } from "./client";
import { COMMANDS, registerCommands } from "./commands";
import { type Options, registerCompaction } from "./compaction";
import { registerIdle } from "./idle";
import { PICKUP, registerPickup } from "./pickup";
import { setUp } from "./python";
import { RECALL, registerRecall } from "./recall";

const FORMAT_1_LABEL = /^<!-- claude-jsonl-compressor v1 ([a-z-]+) /;

export function register(on: On, options: Options): void {
  on("session.start", async ($, event, next) => {
    setUp($);
    await $.tool.register(RECALL);
    // Where a name is taken, the other commands are still of use.
    for (const command of [...COMMANDS, PICKUP])
      await $.command.register(command).catch(() => undefined);
    return next(event);
  });
  registerCompaction(on, options);
  registerCommands(on, options);
  registerIdle(on, options);
  registerPickup(on, options);
  registerRecall(on);

  // The terminal would show a stored row of format 1 in full, as if the user had typed it.
  const stored = { component: "UserMessage", props: { text: FORMAT_1_LABEL } };
  on("ui.render", stored, async (_$, event, next) => {
    const kind = event.props.isExpanded ? undefined : FORMAT_1_LABEL.exec(event.props.text)?.[1];
    if (!kind) return next(event);
    return next({ ...event, props: { ...event.props, text: `[${kind}; ctrl+o shows it]` } });
  });
}
