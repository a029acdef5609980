// Implements host/hints.py: tells Python of a failed command, and adds its hint to the result.

import { SHELLS, textOf } from "./host.mjs";

const HEAD = 2000;
const TAIL = 6000;
// A persistent shell's result is only text, so its exit code has to be read from that.
const FAILED_IN_TEXT = /\[(?:Command finished with exit code|exit code:) -?[1-9]\d*\]\s*$/;
const STATUS_LINE = /\n\[[^\n]*\]$/;

const clip = (text) =>
  text.length > HEAD + TAIL ? `${text.slice(0, HEAD)}\n${text.slice(-TAIL)}` : text;

/** Return the command line if this tool result is that of a failed command, or else undefined. */
function failedCommand({ name, arguments: args }, { value }) {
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
  let patienceMs = null;
  // The hints that each agent has yet to be shown. Under the `ptc` preset, a model runs commands
  // from a program and sees only the program's result, so the hints are added to that.
  const owed = new WeakMap();

  async function ask(exec, result) {
    if (!patienceMs || !exec.agent) return null;
    const command = failedCommand(exec, result);
    if (!command) return null;
    const { session } = exec.agent;
    const failure = {
      sessionId: session.header.id,
      directory: host.directoryOf(session) ?? null,
      command: clip(command),
      output: clip(textOf(result)),
    };
    // A signal alone would not do, since a request ignores it while the sidecar is restarting.
    const late = Promise.withResolvers();
    const controller = new AbortController();
    const timer = setTimeout(late.resolve, patienceMs);
    const answer = host.request("hint", failure, controller.signal).catch(() => null);
    const line = await Promise.race([answer, late.promise]);
    clearTimeout(timer);
    controller.abort();
    return line;
  }

  async function addHints(exec, result, next) {
    const decision = await next();
    if (decision.kind !== "accept" || "value" in decision) return decision;
    const line = await host.guarded("hints", ask)(exec, result);
    if (line) owed.set(exec.agent, [...(owed.get(exec.agent) ?? []), line]);
    if (exec.parent !== undefined) return decision; // The call was made from a program.
    const lines = owed.get(exec.agent);
    if (!lines) return decision;
    owed.delete(exec.agent);
    return { ...decision, content: withLines(decision.content ?? result.content, lines) };
  }

  host.ctx.on("tools/post-execute", addHints, { prepend: true });

  return {
    watch(params) {
      patienceMs = params.patienceMs;
    },
  };
}
