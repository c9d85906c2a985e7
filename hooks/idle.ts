// Notices that the prompt cache has expired, when a compaction costs nothing extra.

import type { Client, On } from "./client";
import { askAbout } from "./commands";
import type { Options } from "./compaction";

/** When the cache expires, and what the next prompt would then send again. */
interface Cached {
  expiresAt: number;
  tokens: number;
}

// No event marks the expiry, and one long timer would run late after the computer slept.
const POLL_MS = 20_000;
const SETTLE_MS = 1000;
const LONGEST_CACHE_MS = 3_600_000;

// Counts the turns and the changes of session. Each ends the watch that began before it.
let watch = 0;

export function registerIdle(on: On, options: Options): void {
  on("turn.start", async (_$, event, next) => {
    if (!event.agentId) watch++;
    return next(event);
  });

  on("turn.complete", async ($, event, next) => {
    if (!event.agentId) lookLater($, ++watch, SETTLE_MS, options);
    return next(event);
  });

  on("classic.SessionStart", async ($, event, next) => {
    if (event.agent_id) return next(event);
    watch++;
    if (event.context_tokens) {
      const age = (event.seconds_since_last_response ?? 0) * 1000;
      const left = event.prompt_cache_likely_expired ? 0 : LONGEST_CACHE_MS - age;
      const resumed = { expiresAt: (await $.clock.now()) + left, tokens: event.context_tokens };
      lookLater($, watch, SETTLE_MS, options, resumed);
    }
    return next(event);
  });
}

function lookLater($: Client, own: number, ms: number, options: Options, resumed?: Cached): void {
  $.clock.after(ms, () => look($, own, options, resumed).catch(() => undefined));
}

async function look($: Client, own: number, options: Options, resumed?: Cached): Promise<void> {
  if (own !== watch) return;
  const { promptCache } = await $.session.usage();
  const expiresAt = promptCache?.expiresAt ?? resumed?.expiresAt;
  const tokens = resumed?.tokens ?? promptCache?.recacheTokens;
  if (expiresAt === undefined || !tokens) return;
  if (expiresAt <= (await $.clock.now()) && (await isIdle($))) {
    const { text, compacts } = await askAbout($, { ...options, ask: "idle", tokens });
    // The user may have come back meanwhile.
    if ((await isIdle($)) && own === watch) {
      if (text) $.ui.log(text);
      if (compacts) await $.command.run({ command: "compact" });
      return;
    }
  }
  lookLater($, own, POLL_MS, options, resumed);
}

/** No turn or background agent runs, and no question or permission is pending. */
async function isIdle($: Client): Promise<boolean> {
  return (await $.session.info()).state?.status === "idle";
}
