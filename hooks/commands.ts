// The commands that take no model turn. operations/commands.py answers them.

import type { Client, CommandAnswer, CommandRun, On } from "./client";
import type { Options } from "./compaction";
import { ask, GARBLED, reason } from "./python";

interface Answer {
  text: string;
  stored: string; // The line that records a pin, or its taking back.
  fork: string; // The session to go on in.
  compacts: boolean;
}

export const COMMANDS = [
  {
    name: "pin",
    argumentHint: "[text]",
    description: "Keep a rule word for word through every compaction, or list the pins",
  },
  { name: "unpin", argumentHint: "<words>", description: "Take back the pin with these words" },
  {
    name: "recall",
    argumentHint: "<query or anchor>",
    description: "Search this session's whole history; the model does not see the answer",
  },
  { name: "uncompact", description: "Undo the last compaction, in a fork of this session" },
];

// A stored format: claude/transcript/content.py reads these rows.
const PIN_ROW = "jsonl-compressor.pin";
const FROM_THE_USER = ["composer", "bridge", "sdk"];
const HELD_MESSAGES = 20;
// The client adds this reply when it resumes an unfinished turn, and writes it only later.
const FILLER = "No response requested.";
const LANDING_MS = 300;

export function registerCommands(on: On, options: Options): void {
  on("command.run", { command: "pin" }, ($, event) => pin($, event, options).catch(failed));
  on("command.run", { command: "unpin" }, ($, event) => pin($, event, options).catch(failed));
  on("command.run", { command: "recall" }, ($, event) => lookUp($, event).catch(failed));
  on("command.run", { command: "uncompact" }, ($, event) => uncompact($, event).catch(failed));
}

/** Asks about the conversation as the client holds it. A rewind may not be in the file yet. */
export async function askAbout($: Client, question: object): Promise<Partial<Answer>> {
  const answer = await ask<Answer>($, {
    ...question,
    held: await heldMessages($),
    context: (await $.session.usage({ breakdown: "summary" })).context,
  });
  if (typeof answer.text !== "string") throw new Error(GARBLED);
  return answer;
}

export async function heldMessages($: Client): Promise<string[]> {
  const newest = await $.session.messages({ last: HELD_MESSAGES });
  return newest.filter(({ text }) => text !== FILLER).map(({ uuid }) => uuid);
}

async function pin($: Client, event: CommandRun, options: Options): Promise<CommandAnswer> {
  requireUser(event);
  const rows = await $.session.messages({ name: PIN_ROW });
  const { text, stored } = await askAbout($, {
    ask: event.command,
    args: event.args,
    pins: rows.map(({ uuid, data }) => [uuid, data?.text ?? ""]),
    model: await $.session.model(),
    keepTokens: options.keepTokens,
  });
  if (!stored) return { text, isTextDisplayOnly: true };
  // The client accepts only a name that is spelled out in the call.
  const { deny } = await $.session.append({
    message: { type: "system", name: "jsonl-compressor.pin", content: [], data: { text: stored } },
  });
  if (deny) throw new Error(`Nothing changed. ${deny}`);
  // The model reads this output, and so learns of the change.
  return { text };
}

async function lookUp($: Client, { args }: CommandRun): Promise<CommandAnswer> {
  const { text } = await askAbout($, { ask: "look-up", args });
  return { text, isTextDisplayOnly: true };
}

async function uncompact($: Client, event: CommandRun): Promise<CommandAnswer> {
  requireUser(event);
  const { text = "", fork = "" } = await askAbout($, { ask: "uncompact" });
  if (!(await $.session.surfaces()).includes("terminal")) {
    return {
      text: `${text} To go on in the fork: claude --resume ${fork}`,
      isTextDisplayOnly: true,
    };
  }
  // The client does not switch sessions while a command runs.
  $.clock.after(LANDING_MS, () => switchTo($, fork, text));
  return { text: `Going on in the fork ${fork}.`, isTextDisplayOnly: true };
}

async function switchTo($: Client, id: string, text: string): Promise<void> {
  const { skip } = await $.session.load({ id }).catch((error) => ({ skip: reason(error) }));
  const line = skip ? `${text} To go on in the fork: /resume ${id}` : text;
  $.clock.after(LANDING_MS, () => $.ui.log(line));
}

export function requireUser({ command, origin }: CommandRun): void {
  if (!FROM_THE_USER.includes(origin.kind)) throw new Error(`Only the user can run /${command}.`);
}

export function failed(error: unknown): CommandAnswer {
  return { text: reason(error), isTextDisplayOnly: true };
}
