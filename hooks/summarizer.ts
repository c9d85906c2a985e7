// Recognizing the request with which the client asks for a summary, and answering it locally.

import type { HttpRequest, HttpResponse } from "./client";

declare const crypto: { randomUUID(): string };

interface Body {
  model?: string;
  stream?: boolean;
  messages?: { role: string; content: string | { type: string; text?: string }[] }[];
}

// A real summarizer reads this line where an organization hides the request, so it asks nothing.
export const MARKER = /Compaction reference cjc-/;
const ENDPOINT =
  /\/messages(\?|$)|:(streamR|r)awPredict(\?|$)|\/invoke(-with-response-stream)?(\?|$)/;

export function newMarker(): string {
  return `Compaction reference cjc-${crypto.randomUUID()} (bookkeeping; leave it out).`;
}

/** The summarizer's prompt, if this request is the one that carries the marker as an instruction. */
export function markedPrompt(request: HttpRequest, marker: string): string | undefined {
  const body = request.init?.body;
  if (typeof body !== "string" || !body.includes(marker)) return undefined;
  if (!ENDPOINT.test(request.url) || /count.tokens/.test(request.url)) return undefined;
  const last = (JSON.parse(body) as Body).messages?.findLast(({ role }) => role === "user");
  const blocks = typeof last?.content === "string" ? [{ text: last.content }] : last?.content;
  // A hook's input and a tool's result can quote the marker too, but not in this place.
  return blocks
    ?.map(({ text }) => text)
    .find((text) => text?.includes("<summary>") && text.split("\n").includes(marker));
}

/** What the user's PreCompact hooks printed stands between the marker and the last paragraph. */
export function hookOutput(prompt: string, marker: string): string {
  const rest = prompt.slice(prompt.lastIndexOf(marker) + marker.length).trimEnd();
  return rest.slice(0, Math.max(rest.lastIndexOf("\n\n"), 0)).trim();
}

/** The model's reply, as if it had written `summary`. */
export function reply(request: HttpRequest, summary: string): HttpResponse {
  // Bedrock's stream is binary. After a 404 the client asks again without one.
  if (request.url.includes("invoke-with-response-stream")) {
    return response(404, "application/json", JSON.stringify({ message: "Ask without a stream." }));
  }
  const { model = "none", stream } = JSON.parse(request.init?.body as string) as Body;
  const text = `<summary>${summary.replace(/<(\/?(?:summary|analysis)>)/g, "&lt;$1")}</summary>`;
  const usage = { input_tokens: 0, output_tokens: 0 };
  const id = `msg_${crypto.randomUUID().replaceAll("-", "")}`;
  const message = { id, type: "message", role: "assistant", model, usage };
  const end = { stop_reason: "end_turn", stop_sequence: null };
  if (!stream) {
    const whole = { ...message, ...end, content: [{ type: "text", text }] };
    return response(200, "application/json", JSON.stringify(whole));
  }
  const events = [
    { type: "message_start", message: { ...message, content: [], stop_reason: null } },
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    { type: "content_block_delta", index: 0, delta: { type: "text_delta", text } },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: end, usage },
    { type: "message_stop" },
  ];
  const lines = events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  return response(200, "text/event-stream", lines.join(""));
}

function response(status: number, type: string, text: string): HttpResponse {
  return { status, ok: status === 200, headers: { "content-type": type }, text };
}
