// Finding Python and putting questions to it. One process, operations/worker.py, answers them all.

import type { Child, Client } from "./client";

const PYTHONS = ["python3", "python", "py"];
const NOT_READY = 75;
const PROBE_MS = 10_000;
const ANSWER_MS = 60_000;
const SET_UP_MS = 600_000;
export const GARBLED = "Python's answer could not be read.";
const SETTING_UP = "The plugin's dependencies are not set up yet.";
const TOO_SLOW = "Python did not answer in time.";

class Ended extends Error {}

let python: string | undefined;
let worker: Child | undefined;
// Settles when every question so far is answered. The worker takes one at a time.
let queue: Promise<unknown> = Promise.resolve();

/** Has the dependencies set up, if that is due. Nothing waits for it. */
export function setUp($: Client): void {
  $.clock.after(1, () => watchSetUp($).catch(() => undefined));
}

/** Throws an error whose message is fit to show, where Python fails or declines. */
export async function ask<Answer>($: Client, question: object): Promise<Partial<Answer>> {
  const { transcriptPath } = await $.session.info();
  if (!transcriptPath) throw new Error("This session has no file.");
  const line = JSON.stringify({ ...question, session: transcriptPath, cwd: await $.session.cwd() });
  const asked = queue.then(() => askWorker($, line));
  queue = asked.catch(() => undefined);
  const answer: Partial<Answer> & { declined?: string } = await asked;
  if (answer.declined) throw new Error(answer.declined);
  return answer;
}

export function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

async function askWorker($: Client, line: string): Promise<object> {
  if (worker) {
    try {
      return await exchange($, worker, line);
    } catch (error) {
      // A worker ends when it is idle, and may have been killed.
      if (!(error instanceof Ended)) throw error;
    }
  }
  if (!python) await prepare($);
  const { token } = await $.process.open({ argv: command($, ["hook", "--mod"]) });
  worker = { token };
  return exchange($, worker, line);
}

/** After any failure the worker is ended, so that no late answer can pass for the next one. */
async function exchange($: Client, child: Child, line: string): Promise<object> {
  let isLate = false;
  const timer = $.clock.after(ANSWER_MS, () => {
    isLate = true;
    close($, child);
  });
  try {
    // If it has ended, reading tells why.
    const sent = $.process.send({ ...child, text: `${line}\n` });
    await sent.catch(() => $.process.end(child)).catch(() => undefined);
    return parsed(await readLine($, child));
  } catch (error) {
    worker = undefined;
    await close($, child);
    throw isLate ? new Error(TOO_SLOW) : error;
  } finally {
    timer.cancel();
  }
}

async function readLine($: Client, child: Child): Promise<string> {
  const said = { stdout: "", stderr: "" };
  while (!said.stdout.endsWith("\n")) {
    const piece = await $.process.read(child).catch((error) => {
      throw new Ended(`Python failed. ${lastLine(reason(error))}`);
    });
    if ("exit" in piece) {
      if (piece.exit.code === NOT_READY) throw new Error(SETTING_UP);
      throw new Ended(`Python failed. ${lastLine(said.stderr)}`);
    }
    said[piece.stream] += piece.text;
  }
  return said.stdout;
}

function parsed(line: string): object {
  try {
    return { ...JSON.parse(line) };
  } catch {
    throw new Error(GARBLED);
  }
}

async function close($: Client, child: Child): Promise<void> {
  await $.process.close(child).catch(() => undefined);
}

/** Finds Python, and has it begin the set-up if that is due. Returns its status. */
async function prepare($: Client): Promise<number> {
  const chosen = await $.env.get("CJC_PYTHON");
  for (const candidate of chosen ? [chosen, ...PYTHONS] : PYTHONS) {
    const argv = command($, ["hook", "--prepare"], candidate);
    const done = await $.process.run(argv, { timeoutMs: PROBE_MS }).catch(() => undefined);
    if (done?.exitCode !== 0 && done?.exitCode !== NOT_READY) continue;
    python = candidate;
    return done.exitCode;
  }
  throw new Error("The plugin needs Python 3.11 or newer on PATH, or named by CJC_PYTHON.");
}

async function watchSetUp($: Client): Promise<void> {
  if ((await prepare($)) !== NOT_READY) return;
  // Any command waits for the set-up, and fails if that does.
  const { exitCode } = await $.process.run(command($, ["--version"]), { timeoutMs: SET_UP_MS });
  const retry = `${python} "${$.plugin.root}/bin/cjc" --version`;
  if (exitCode) $.ui.log(`The set-up failed. To see why, run: ${retry}`);
}

function command($: Client, args: string[], program = python ?? "python3"): string[] {
  return [program, `${$.plugin.root}/bin/cjc`, ...args];
}

export function lastLine(text: string): string {
  return text.trim().split("\n").at(-1)?.slice(0, 200) ?? "";
}
