// Claude Code runs this itself. Python makes every decision that it can; operations/mod.py answers.

import type {
  Client,
  Compacted,
  Compaction,
  Finished,
  ModelRequest,
  Next,
  On,
  Row,
} from "./client";
import { RECALL } from "./recall";

type Answer =
  { rows: Row[]; line: string } | { ask: ModelRequest } | { text: string } | { declined: string };

// An older client undoes a mod's compaction when the session is resumed.
const OLDEST_CLIENT = "2.1.347";
const PYTHONS = ["python3", "python", "py"];
const NOT_READY = 75;
const LANDING_MS = 500;
const PROBE_MS = 10_000;
const ANSWER_MS = 60_000;
const SET_UP_MS = 600_000;
const GARBLED = "Python's answer could not be read.";
const SETTING_UP = "The plugin's dependencies are not set up yet.";
const CANCELLED = { skip: "Cancelled" };
const LABEL = /^<!-- claude-jsonl-compressor v\d+ ([a-z-]+) /;

let python: string | undefined;
let isInteractive = false;

export function register(on: On, options: { compaction?: string }): void {
  on("session.start", async ($, event, next) => {
    isInteractive = event.isInteractive;
    await $.tool.register(RECALL);
    return next(event);
  });

  on("session.compact", async ($, event, next) => {
    if (event.agentId) return next(event);
    const option = options.compaction?.trim().toLowerCase() || "recap";
    const hasFocus = event.trigger === "manual" && event.instructions?.trim();
    await $.env.set("CJC_COMPACTED", undefined);
    if (option === "client" && !hasFocus) return next(event);
    if (event.trigger === "precompute") return { skip: "jsonl-compressor compacts when it is due" };
    try {
      return await compact($, event, option, next);
    } catch (error) {
      if (next.signal.aborted) return CANCELLED;
      $.ui.log(`Claude Code compacts this time. ${reason(error)}`);
      return next(event);
    }
  });

  // Answered here, a call needs no permission.
  on("tool.call", { tool: "mcp__jsonl-compressor__recall" }, async ($, event) => {
    try {
      const answer = await ask($, { ask: "recall", input: event });
      if ("text" in answer) return { result: answer.text };
      throw new Error(GARBLED);
    } catch (error) {
      return { deny: reason(error) };
    }
  });

  // The client would give up on a server that waits for the first set-up, so it is held till then.
  on("mcp.connect", { server: "plugin:jsonl-compressor:sessions" }, async ($, event, next) => {
    const named = await $.env.get("CJC_PYTHON");
    const status = await prepare($).catch(() => undefined);
    // Only a later connection reads the variable again.
    if (status !== NOT_READY && named === (await $.env.get("CJC_PYTHON"))) return next(event);
    $.clock.after(1, () => connectOnceSetUp($, status).catch(() => undefined));
    return { value: { isConnected: false, reason: "failed", message: SETTING_UP } };
  });

  // The terminal would show each row that we built in full, as if the user had typed it.
  on("ui.render", { component: "UserMessage", props: { text: LABEL } }, async (_$, event, next) => {
    const kind = event.props.isExpanded ? undefined : LABEL.exec(event.props.text)?.[1];
    if (!kind) return next(event);
    return next({ ...event, props: { ...event.props, text: `[${kind}; ctrl+o shows it]` } });
  });
}

async function compact(
  $: Client,
  event: Compaction,
  option: string,
  next: Next<Compaction, Compacted>,
): Promise<Compacted> {
  const { version } = await $.session.version();
  if (version.localeCompare(OLDEST_CLIENT, "en", { numeric: true }) < 0) {
    throw new Error(`Ours needs Claude Code ${OLDEST_CLIENT}, and this is ${version}.`);
  }
  const replies: string[] = [];
  const question = {
    ask: "compact",
    at: await $.clock.now(),
    option,
    trigger: event.trigger,
    instructions: event.instructions,
    rows: event.messages.map(({ handle, role, text }) => [handle, role, text.slice(0, 40)]),
    context: (await $.session.usage({ breakdown: "summary" })).context,
    replies,
  };
  let answer = await ask($, question);
  while ("ask" in answer && !next.signal.aborted) {
    const reply = await $.model.complete({ ...answer.ask, model: await $.session.model() });
    if (!reply.isAnswered) throw new Error(`The model wrote no summary (${reply.reason}).`);
    replies.push(reply.text);
    answer = await ask($, question);
  }
  if (next.signal.aborted) return CANCELLED;
  if (!("rows" in answer) || !Array.isArray(answer.rows) || !answer.rows.length) {
    throw new Error(GARBLED);
  }
  const offered = new Map(event.messages.map((row) => [row.handle, row]));
  const messages = answer.rows.map((row) => {
    const found = row.handle ? offered.get(row.handle) : row;
    if (!found?.role) throw new Error(GARBLED);
    return found;
  });
  const { line } = answer;
  // Tells the hook that adds the user's words that they are there already.
  await $.env.set("CJC_COMPACTED", "1");
  // The terminal draws the kept rows again, below anything that is logged before they land.
  if (isInteractive) $.clock.after(LANDING_MS, () => $.ui.log(line));
  else $.ui.log(line);
  return { messages };
}

async function ask($: Client, question: object): Promise<Answer> {
  const { transcriptPath } = await $.session.info();
  if (!transcriptPath) throw new Error("This session has no file.");
  if (!python) await prepare($);
  const stdin = JSON.stringify({ ...question, session: transcriptPath });
  const done = await run($, ["hook", "--mod"], ANSWER_MS, stdin).catch(() => {
    throw new Error("Python did not answer in time.");
  });
  if (done.exitCode === NOT_READY) throw new Error(SETTING_UP);
  if (done.exitCode) throw new Error(`Python failed. ${lastLine(done.stderr)}`);
  let answer: Answer;
  try {
    answer = { ...JSON.parse(done.stdout) };
  } catch {
    throw new Error(GARBLED);
  }
  if ("declined" in answer) throw new Error(answer.declined);
  return answer;
}

/** Finds Python, and has it begin the set-up if that is due. Returns its status. */
async function prepare($: Client): Promise<number> {
  const chosen = await $.env.get("CJC_PYTHON");
  for (const candidate of chosen ? [chosen, ...PYTHONS] : PYTHONS) {
    const argv = [candidate, `${$.plugin.root}/bin/cjc`, "hook", "--prepare"];
    const done = await $.process.run(argv, { timeoutMs: PROBE_MS }).catch(() => undefined);
    if (done?.exitCode !== 0 && done?.exitCode !== NOT_READY) continue;
    python = candidate;
    // The MCP entry and the hooks read it. Unset, they start python3.
    if (candidate !== (chosen ?? "python3")) await $.env.set("CJC_PYTHON", candidate);
    return done.exitCode;
  }
  throw new Error("Ours needs Python 3.11 or newer on PATH, or named by CJC_PYTHON.");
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

function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function lastLine(text: string): string {
  return text.trim().split("\n").at(-1)?.slice(0, 200) ?? "";
}
