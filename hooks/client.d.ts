// The little of Claude Code's interface for mods that this one uses, written from what it does.

export interface Row {
  role: "user" | "assistant";
  text: string;
  handle?: string;
}

export interface Compaction {
  trigger: "manual" | "auto" | "plugin" | "precompute";
  agentId?: string;
  instructions?: string;
  messages: readonly Row[];
}

export type Compacted = { messages: readonly Row[] } | { skip: string };

export interface ModelRequest {
  system: string;
  prompt: string;
  maxTokens: number;
}

export interface HttpRequest {
  url: string;
  init?: { body?: string | object };
}

export interface HttpResponse {
  status: number;
  ok: boolean;
  headers: Record<string, string>;
  text: string;
}

interface Appended {
  uuid: string;
  agentId?: string;
  message: { type: string; name?: string; content: { type: string; text?: string }[] };
}

interface Verdict {
  decision: "allow" | "ask" | "deny";
  rule?: string;
  hook?: string;
  plugin?: string;
  setting?: string;
  ceiling?: string;
}

export interface Finished {
  exitCode: number;
  stdout: string;
  stderr: string;
}

export interface Child {
  token: unknown;
}

interface Exit {
  exit: { code: number | null };
}

interface Context {
  tokens?: number;
  window: number;
  breakdown?: {
    autoCompactThreshold?: number;
    categories: { id?: string; kind: string; tokens: number }[];
  };
}

export interface CommandRun {
  command: string;
  args: string;
  origin: { kind: string };
}

export interface CommandAnswer {
  text?: string;
  isTextDisplayOnly?: true;
  context?: readonly string[];
}

interface SessionStarted {
  agent_id?: string;
  context_tokens?: number;
  seconds_since_last_response?: number;
  prompt_cache_likely_expired?: boolean;
}

export interface Client {
  plugin: { root: string };
  clock: { now(): Promise<number>; after(ms: number, then: () => void): { cancel(): void } };
  command: {
    register(command: { name: string; description: string }): Promise<unknown>;
    run(what: { command: string }): Promise<unknown>;
  };
  env: {
    get(name: string): Promise<string | undefined>;
    set(name: string, value: string | undefined): Promise<unknown>;
  };
  model: {
    complete(
      request: ModelRequest & { model: string },
    ): Promise<
      | { isAnswered: true; text: string; usage: { output_tokens: number } }
      | { isAnswered: false; reason: string }
    >;
  };
  process: {
    run(argv: string[], how: { stdin?: string; timeoutMs: number }): Promise<Finished>;
    open(how: { argv: string[] }): Promise<Child>;
    send(what: Child & { text: string }): Promise<void>;
    read(child: Child): Promise<{ stream: "stdout" | "stderr"; text: string } | Exit>;
    end(child: Child): Promise<void>;
    close(child: Child): Promise<void>;
  };
  session: {
    append(row: { message: object }): Promise<{ deny?: string }>;
    cwd(): Promise<string>;
    info(): Promise<{ transcriptPath: string; state?: { status: string } }>;
    load(session: { id: string }): Promise<{ skip?: string }>;
    messages(
      which: { last: number } | { name: string } | { as: "api" },
    ): Promise<readonly { uuid: string; text: string; data?: { text?: string } }[]>;
    model(): Promise<string>;
    surfaces(): Promise<readonly string[]>;
    usage(what?: { breakdown: "summary" }): Promise<{
      context: Context;
      promptCache?: { expiresAt?: number; recacheTokens?: number };
    }>;
    version(): Promise<{ version: string }>;
  };
  tool: { register(tool: object): Promise<unknown> };
  ui: { log(line: string): void };
}

export type Next<Event, Result> = ((event: Event) => Promise<Result>) & {
  signal: { aborted: boolean };
  origin: { plugin: string };
};

interface Events {
  "session.start": [object, unknown];
  "session.end": [{ reason: string; sessionId: string }, unknown];
  "session.compact": [Compaction, Compacted];
  "classic.SessionStart": [SessionStarted, unknown];
  "command.run": [CommandRun, CommandAnswer];
  "turn.start": [{ agentId?: string }, unknown];
  "turn.complete": [{ agentId?: string }, unknown];
  "session.append": [Appended, unknown];
  "prompt.attachment": [
    { type: string; text: string; origin: { event?: string }; agentId?: string },
    unknown,
  ];
  "http.fetch": [HttpRequest, { value: HttpResponse }];
  "tool.check": [object, Verdict];
  "tool.run": [Record<string, unknown>, { result: string } | { deny: string }];
  "ui.render": [{ props: { text: string; isExpanded: boolean } }, unknown];
}

type Hook<Name extends keyof Events> = (
  $: Client,
  event: Events[Name][0],
  next: Next<Events[Name][0], Events[Name][1]>,
) => Promise<Events[Name][1]>;

export interface On {
  <Name extends keyof Events>(name: Name, hook: Hook<Name>): void;
  <Name extends keyof Events>(name: Name, only: object, hook: Hook<Name>): void;
}
