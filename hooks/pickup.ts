// /pickup, which brings an earlier session into this one. operations/pickup.py answers it.

import type { Client, CommandAnswer, CommandRun, On } from "./client";
import { failed, heldMessages, requireUser } from "./commands";
import type { Options } from "./compaction";
import { ask, GARBLED } from "./python";

export const PICKUP = {
  name: "pickup",
  argumentHint: "[session]",
  description: "Bring in the recap and pins of the previous session, or of the one named",
};

// The sessions that /clear has ended on the way to this one, the last one first.
let cleared: [id: string, held: string[]][] = [];

export function registerPickup(on: On, options: Options): void {
  on("session.end", async ($, event, next) => {
    if (event.reason !== "clear") cleared = [];
    else cleared.unshift([event.sessionId, await heldMessages($)]);
    return next(event);
  });
  on("command.run", { command: "pickup" }, ($, event) => pickUp($, event, options).catch(failed));
}

async function pickUp($: Client, event: CommandRun, options: Options): Promise<CommandAnswer> {
  requireUser(event);
  const { text, note } = await ask<{ text: string; note: string }>($, {
    ask: "pickup",
    args: event.args,
    cleared,
    context: (await $.session.usage({ breakdown: "summary" })).context,
    model: await $.session.model(),
    keepTokens: options.keepTokens,
  });
  if (typeof text !== "string") throw new Error(GARBLED);
  if (!note) return { text, isTextDisplayOnly: true };
  // Only the client knows what it holds: a rewind reaches the file with the next prompt.
  const label = JSON.stringify(note.slice(note.lastIndexOf("\n") + 1)).slice(1, -1);
  if (JSON.stringify(await $.session.messages({ as: "api" })).includes(label)) {
    return { text: "That session is picked up already.", isTextDisplayOnly: true };
  }
  // A stored format: history/pickups.py reads the note, right after this output.
  return { text, isTextDisplayOnly: true, context: [note] };
}
