// Implements host/hints.py: tells Python of a failed command, and adds its hint to the result.

import { SHELLS, textOf } from "./host.mjs";

// Of a long command or output, Python is sent this many characters from the start and the end.
const HEAD = 2000;
const TAIL = 6000;
// A persistent shell's result is only text, so its exit code has to be read from that.
const FAILED_IN_TEXT = /\[(?:Command finished with exit code|exit code:) -?[1-9]\d*\]\s*$/;
/** The last line of a shell's result, such as `[exit code: 1]`. */
const STATUS_LINE = /\n\[[^\n]*\]$/;

const clip = (text) =>
  text.length > HEAD + TAIL ? `${text.slice(0, HEAD)}\n${text.slice(-TAIL)}` : text;

/** Return the command line if this tool result is that of a failed command, or else undefined. */
function failedCommand({ name, arguments: args }, { value }) {
  // This tool reads a background job's output. The job's label is its command line.
  if (name === "job_output") {
    return /exit code: -?[1-9]/.test(value?.job?.detail ?? "") ? value.job.label : undefined;
  }
  if (!SHELLS.includes(name)) return undefined;
  const failed =
    typeof value === "string" ? FAILED_IN_TEXT.test(value.slice(-80)) : value?.exitCode;
  return failed ? args.command : undefined;
}

/**
 * Return a result's content with lines added. They go above the status line, since dsh's UI reads
 * the exit code from the very end of the text.
 */
function withLines(content, lines) {
  const last = content.at(-1);
  const added = lines.join("\n");
  if (last?.type !== "text") return [...content, { type: "text", text: added }];
  const at = STATUS_LINE.exec(last.text)?.index ?? last.text.length;
  const text = `${last.text.slice(0, at)}\n${added}${last.text.slice(at)}`;
  return [...content.slice(0, -1), { ...last, text }];
}

export function hints(host) {
  /** How long a result waits for its hint. Null turns hints off. */
  let patienceMs = null;
  // The hints that each agent has yet to be shown. Under dsh's `ptc` preset, a model writes a
  // program that calls the tools, and sees only that program's result. So the hints are kept until
  // the program ends, and are added to its result.
  const owed = new WeakMap();

  async function ask(call, result) {
    if (!patienceMs || !call.agent) return null;
    const command = failedCommand(call, result);
    if (!command) return null;
    const { session } = call.agent;
    const failure = {
      sessionId: session.header.id,
      directory: host.directoryOf(session) ?? null,
      command: clip(command),
      output: clip(textOf(result)),
    };
    // The time limit is a timer and not an abort signal, since a request ignores its signal while
    // the sidecar is restarting.
    const late = Promise.withResolvers();
    const controller = new AbortController();
    const timer = setTimeout(late.resolve, patienceMs);
    const answer = host.request("hint", failure, controller.signal).catch(() => null);
    const line = await Promise.race([answer, late.promise]);
    clearTimeout(timer);
    controller.abort();
    return line;
  }

  async function addHints(call, result, next) {
    const decision = await next();
    // Add nothing if another plugin has blocked the result, or has replaced its value.
    if (decision.kind !== "accept" || "value" in decision) return decision;
    const line = await host.guarded("hints", ask)(call, result);
    if (line) owed.set(call.agent, [...(owed.get(call.agent) ?? []), line]);
    if (call.parent !== undefined) return decision; // The call was made from a program.
    const lines = owed.get(call.agent);
    if (!lines) return decision;
    owed.delete(call.agent);
    return { ...decision, content: withLines(decision.content ?? result.content, lines) };
  }

  host.ctx.on("tools/post-execute", addHints, { prepend: true });

  return {
    watch(params) {
      patienceMs = params.patienceMs;
    },
  };
}
