// Finding Python and putting questions to it. operations/mod.py answers them.

import type { Client, Finished, On } from "./client";

const PYTHONS = ["python3", "python", "py"];
const NOT_READY = 75;
const PROBE_MS = 10_000;
const ANSWER_MS = 60_000;
const SET_UP_MS = 600_000;
export const GARBLED = "Python's answer could not be read.";
const SETTING_UP = "The plugin's dependencies are not set up yet.";

let python: string | undefined;

export function registerServer(on: On): void {
  // The client would give up on a server that waits for the first set-up, so it is held till then.
  on("mcp.connect", { server: "plugin:jsonl-compressor:sessions" }, async ($, event, next) => {
    const named = await $.env.get("CJC_PYTHON");
    const status = await prepare($).catch(() => undefined);
    // Only a later connection reads the variable again.
    if (status !== NOT_READY && named === (await $.env.get("CJC_PYTHON"))) return next(event);
    $.clock.after(1, () => connectOnceSetUp($, status).catch(() => undefined));
    return { value: { isConnected: false, reason: "failed", message: SETTING_UP } };
  });
}

/** Throws an error whose message is fit to show, where Python fails or declines. */
export async function ask<Answer>($: Client, question: object): Promise<Partial<Answer>> {
  const { transcriptPath } = await $.session.info();
  if (!transcriptPath) throw new Error("This session has no file.");
  if (!python) await prepare($);
  const stdin = JSON.stringify({ ...question, session: transcriptPath });
  const done = await run($, ["hook", "--mod"], ANSWER_MS, stdin).catch(() => {
    throw new Error("Python did not answer in time.");
  });
  if (done.exitCode === NOT_READY) throw new Error(SETTING_UP);
  if (done.exitCode) throw new Error(`Python failed. ${lastLine(done.stderr)}`);
  let answer: Partial<Answer> & { declined?: string };
  try {
    answer = { ...JSON.parse(done.stdout) };
  } catch {
    throw new Error(GARBLED);
  }
  if (answer.declined) throw new Error(answer.declined);
  return answer;
}

export function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Finds Python, and has it begin the set-up if that is due. Returns its status. */
async function prepare($: Client): Promise<number> {
  const chosen = await $.env.get("CJC_PYTHON");
  for (const candidate of chosen ? [chosen, ...PYTHONS] : PYTHONS) {
    const argv = [candidate, `${$.plugin.root}/bin/cjc`, "hook", "--prepare"];
    const done = await $.process.run(argv, { timeoutMs: PROBE_MS }).catch(() => undefined);
    if (done?.exitCode !== 0 && done?.exitCode !== NOT_READY) continue;
    python = candidate;
    // The MCP entry reads it. Unset, it starts python3.
    if (candidate !== (chosen ?? "python3")) await $.env.set("CJC_PYTHON", candidate);
    return done.exitCode;
  }
  throw new Error("The plugin needs Python 3.11 or newer on PATH, or named by CJC_PYTHON.");
}

async function connectOnceSetUp($: Client, status: number | undefined): Promise<void> {
  const failed = status === NOT_READY && (await run($, ["mcp"], SET_UP_MS)).exitCode;
  if (!failed) await $.mcp.connect("sessions");
  else $.ui.log(`The set-up failed. To see why, run: ${python} "${$.plugin.root}/bin/cjc" mcp`);
}

function run($: Client, args: string[], timeoutMs: number, stdin = ""): Promise<Finished> {
  const argv = [python ?? "python3", `${$.plugin.root}/bin/cjc`, ...args];
  return $.process.run(argv, { stdin, timeoutMs });
}

export function lastLine(text: string): string {
  return text.trim().split("\n").at(-1)?.slice(0, 200) ?? "";
}
