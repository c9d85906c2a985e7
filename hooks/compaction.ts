// The client compacts, and keeps all of its own state. We supply only the summary's text.

import type { Client, Compacted, Compaction, ModelRequest, Next, On, Row } from "./client";
import { ask, GARBLED, lastLine, reason } from "./python";
import { hookOutput, MARKER, markedPrompt, newMarker, reply } from "./summarizer";

/** `recap` and `summary` replace the client's summary. `joined` and `words` follow it. */
type Kind = "recap" | "summary" | "joined" | "words";

type Restated = [type: string, text: string];

export interface Options {
  compaction?: string;
  keepTokens?: number;
  compactWhenIdle?: number;
}

interface Question {
  kind: Kind;
  kept?: string[]; // The rows that stay, once the client has chosen them.
  replies?: { text: string; isCut: boolean }[];
  hookOutput?: string;
  restated?: Restated[];
}

interface Draft {
  question: Question;
  text: string;
  kept: string[]; // The rows that the text counts on to stay.
  line: string;
  answered?: string; // The last line of what we gave the client as its summary.
}

/** Where one conversation stands between a compaction and the storing of its summary. */
interface Loop {
  ready: Map<string, Draft>; // By the uuid of the summary's row.
  isExpected: boolean;
  isAfterBoundary: boolean;
  restated: Restated[];
}

const OLDEST_CLIENT = "2.1.346";
const LANDING_MS = 500;
const RESTORED = ["invoked_skills", "plan_file_reference", "file"];
const CANCELLED = { skip: "Cancelled" };

// By marker: the compactions whose request for a summary we will answer.
const waiting = new Map<string, Draft>();
// By the id of a subagent, or "" for the main conversation.
const loops = new Map<string, Loop>();

export function registerCompaction(on: On, options: Options): void {
  on("session.compact", async ($, event, next) => {
    const done = await compact($, event, options, next);
    const loop = loopOf(event);
    // One made ahead of time is stored later, or never.
    loop.isExpected ||= event.trigger !== "precompute" && "messages" in done;
    loop.restated = [];
    return done;
  });

  // The matcher lets other requests through too, so each is checked here.
  on("http.fetch", { init: { body: MARKER } }, async (_$, event, next) => {
    for (const [marker, draft] of next.origin.plugin === "engine" ? waiting : []) {
      const prompt = markedPrompt(event, marker);
      if (!prompt) continue;
      draft.question.hookOutput = hookOutput(prompt, marker);
      return { value: reply(event, draft.text) };
    }
    return next(event);
  });

  // What the client says again by itself is seen here, just before the summary is stored.
  on("prompt.attachment", async (_$, event, next) => {
    const isStartUp = event.origin.event === "SessionStart";
    const loop = loops.get(event.agentId ?? "");
    if (loop?.isExpected && (isStartUp || RESTORED.includes(event.type))) {
      loop.restated.push([event.type, event.text]);
    }
    return next(event);
  });

  // The client reflows a summary and adds orders of its own, so the exact text goes in here.
  on("session.append", { door: "compaction" }, async ($, event, next) => {
    const { type, name, content } = event.message;
    if (name === "compact_boundary") loopOf(event).isAfterBoundary = true;
    const loop = loops.get(event.agentId ?? "");
    if (type !== "user" || !loop?.isAfterBoundary) return next(event);
    loops.delete(event.agentId ?? "");
    const text = await finalText($, loop, event, content.map((block) => block.text).join(""));
    if (!text) return next(event);
    return next({ ...event, message: { ...event.message, content: [{ type: "text", text }] } });
  });
}

function loopOf({ agentId = "" }: { agentId?: string }): Loop {
  const fresh = { ready: new Map(), isExpected: false, isAfterBoundary: false, restated: [] };
  const loop = loops.get(agentId) ?? fresh;
  loops.set(agentId, loop);
  return loop;
}

async function compact(
  $: Client,
  event: Compaction,
  options: Options,
  next: Next<Compaction, Compacted>,
): Promise<Compacted> {
  const { version } = await $.session.version();
  if (version.localeCompare(OLDEST_CLIENT, "en", { numeric: true }) < 0) {
    tellWhy($, event, `The plugin needs Claude Code ${OLDEST_CLIENT}, and this is ${version}.`);
    return next(event);
  }
  const question = await questionFor($, event, options);
  if (question.kind === "joined" || question.kind === "words") {
    return join($, event, question, await next(event));
  }
  let draft: Draft;
  try {
    draft = await write($, question, next.signal);
  } catch (error) {
    return fallBack($, event, question, next, error);
  }
  if (next.signal.aborted) return CANCELLED;

  const marker = newMarker();
  const instructions = [event.instructions?.trim(), marker].filter(Boolean).join("\n\n");
  waiting.set(marker, draft);
  const done = await next({ ...event, instructions }).finally(() => waiting.delete(marker));
  const { summary, kept } = parts(event, done);
  if (!summary) return done;
  // The client may also take up a summary that we gave it ahead of time.
  const answered = [lastLine(draft.text), ...answers(event)].find((line) =>
    summary.text.includes(line),
  );
  if (!answered) {
    tellWhy($, event, "Plugins cannot answer its request for a summary here.");
    return join($, event, { ...question, kind: "joined" }, done, { isQuiet: true });
  }
  try {
    loopOf(event).ready.set(summary.handle, {
      ...(await fittedTo(kept, $, draft, next.signal)),
      answered,
    });
    return done;
  } catch (error) {
    // Nothing is stored until this hook returns, so the client can be asked once more.
    return fallBack($, event, question, next, error);
  }
}

async function questionFor($: Client, event: Compaction, options: Options): Promise<Question> {
  const option = options.compaction?.trim().toLowerCase() || "recap";
  const hasFocus = event.trigger === "manual" && Boolean(event.instructions?.trim());
  let kind: Kind = hasFocus ? "joined" : "recap";
  if (option === "client") kind = "words";
  // Work ahead of time is often thrown away, and a subagent has its brief, so no model is paid for either.
  if (option === "summary" && event.trigger !== "precompute" && !event.agentId) kind = "summary";
  const facts = {
    at: await $.clock.now(),
    agentId: event.agentId,
    option,
    keepTokens: options.keepTokens,
    trigger: event.trigger,
    instructions: event.instructions,
    rows: event.messages.map(({ handle, role, text }) => [handle, role, text.slice(0, 40)]),
    context: (await $.session.usage({ breakdown: "summary" })).context,
  };
  return { ...facts, kind };
}

/** Has Python write the text. For a checked summary, Python asks and the model answers. */
async function write($: Client, asked: Question, signal?: { aborted: boolean }): Promise<Draft> {
  const question = { ...asked, ask: "compact", replies: [...(asked.replies ?? [])] };
  for (;;) {
    const { model, text, kept, line } = await ask<Draft & { model: ModelRequest }>($, question);
    if (typeof text === "string" && Array.isArray(kept)) {
      return { question, text, kept, line: line ?? "" };
    }
    if (!model || !signal || signal.aborted) throw new Error(GARBLED);
    const answer = await $.model.complete({ ...model, model: await $.session.model() });
    if (!answer.isAnswered) throw new Error(`The model wrote no summary (${answer.reason}).`);
    const isCut = answer.usage.output_tokens >= model.maxTokens;
    question.replies.push({ text: answer.text, isCut });
  }
}

/** The draft, or a new one where the client kept other rows than it counted on. */
async function fittedTo(
  kept: string[],
  $: Client,
  draft: Draft,
  signal: { aborted: boolean },
): Promise<Draft> {
  const losesNothing = draft.kept.every((handle) => kept.includes(handle));
  // A model is not paid again only to avoid telling a step twice.
  if (losesNothing && (kept.length === draft.kept.length || draft.question.kind === "summary")) {
    return draft;
  }
  return write($, { ...draft.question, kept, replies: [] }, signal);
}

async function fallBack(
  $: Client,
  event: Compaction,
  question: Question,
  next: Next<Compaction, Compacted>,
  error: unknown,
): Promise<Compacted> {
  if (next.signal.aborted) return CANCELLED;
  tellWhy($, event, reason(error));
  return join($, event, { ...question, kind: "joined" }, await next(event), { isQuiet: true });
}

/** Readies our text to follow the summary that the client's model wrote. */
async function join(
  $: Client,
  event: Compaction,
  question: Question,
  done: Compacted,
  { isQuiet } = { isQuiet: false },
): Promise<Compacted> {
  const { summary, kept } = parts(event, done);
  if (!summary) return done;
  try {
    const draft = await write($, { ...question, kept });
    loopOf(event).ready.set(summary.handle, isQuiet ? { ...draft, line: "" } : draft);
  } catch (error) {
    if (!isQuiet && !event.agentId)
      $.ui.log(`Your own words could not be added to the summary. ${reason(error)}`);
  }
  return done;
}

/** What the summary's row is to hold in place of `theirs`, if anything. */
async function finalText(
  $: Client,
  { ready, isExpected, restated }: Loop,
  row: { uuid: string; agentId?: string },
  theirs: string,
): Promise<string | undefined> {
  const byText = (each: Draft) => each.answered && theirs.includes(each.answered);
  let draft = ready.get(row.uuid) ?? [...ready.values()].find(byText);
  const isPartial = !draft && !isExpected && !row.agentId;
  // "Summarize up to here" and "from here" raise no session.compact.
  if (isPartial) draft = await write($, { kind: "words" }).catch(() => undefined);
  if (!draft) return undefined;
  const { question, line, answered } = draft;
  let { text } = draft;
  if (question.kind !== "words" && (restated.length || question.hookOutput)) {
    text = (await write($, { ...question, restated }).catch(() => undefined))?.text ?? text;
  }
  if (line && !row.agentId) await show($, line);
  if (answered) return text;
  return text && `${theirs}\n\n${text}`;
}

/** The summary's row, and the handles of the rows that stay. */
function parts(
  event: Compaction,
  done: Compacted,
): { summary?: { handle: string; text: string }; kept: string[] } {
  const offered = new Set(event.messages.map((row) => row.handle));
  const [first, ...rest]: readonly Row[] = "messages" in done ? (done.messages ?? []) : [];
  const kept = rest.flatMap(({ handle }) => (handle && offered.has(handle) ? [handle] : []));
  // Another plugin may have made the compaction out of rows of its own.
  if (!first?.handle || offered.has(first.handle)) return { kept };
  return { summary: { handle: first.handle, text: first.text }, kept };
}

function answers(event: Compaction): string[] {
  return [...loopOf(event).ready.values()].flatMap(({ answered }) => answered ?? []);
}

function tellWhy($: Client, event: Compaction, why: string): void {
  if (event.trigger === "precompute" || event.agentId) return;
  $.ui.log(`Claude Code writes the summary this time. ${why}`);
}

async function show($: Client, line: string): Promise<void> {
  // The terminal draws the conversation again, below anything that is logged before it lands.
  if ((await $.session.surfaces()).length) $.clock.after(LANDING_MS, () => $.ui.log(line));
  else $.ui.log(line);
}
