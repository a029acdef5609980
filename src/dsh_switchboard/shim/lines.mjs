// Sends `LinesAdded` of host/logs.py: what the agents that Switchboard has started say and do.
//
// The person's own sessions are left out, even those that are in a team.

import { textOf } from "./host.mjs";
import { speakerOf } from "./logs.mjs";

const LONGEST_LINE = 4000;
/** Mail and tools' results are sent with the model's next answer, unless that takes longer. */
const PATIENCE_MS = 1000;

/** Shorten a text in the middle, since a command's output often has its verdict at the end. */
function shortened(text) {
  if (text.length <= LONGEST_LINE) return text.toWellFormed();
  const half = LONGEST_LINE / 2;
  const gap = `\n[${text.length - LONGEST_LINE} characters are left out]\n`;
  return (text.slice(0, half) + gap + text.slice(-half)).toWellFormed();
}

/** Return the lines in one event of a log. A model's answer has one for each call that it makes. */
function linesIn(event, header) {
  const { type, data, seq, time } = event;
  if (!["user/message", "assistant/message", "tool/result"].includes(type)) return [];
  const speaker = speakerOf(event, header);
  if (speaker === "context") return [];
  const message = data.message ?? data;
  const calls = (message.content ?? [])
    .filter((block) => block.type === "tool-call")
    .map((call) => ({ text: `${call.name} ${call.arguments}`, tool: call.name }));
  return [{ text: textOf(message) }, ...calls]
    .filter(({ text }) => text.trim())
    .map(({ text, tool }) => ({ seq, type: speaker, time, text: shortened(text), tool }));
}

export function lines(host) {
  /** The lines that have yet to be sent, and the timer that will send them, by session id. */
  const waiting = new Map();

  function isOurs(id) {
    const session = host.ctx.agents.get(id)?.session;
    return host.isSpawnedMember(id) || (session && host.toolsets.has(session));
  }

  function send(sessionId) {
    const batch = waiting.get(sessionId);
    if (!batch) return;
    waiting.delete(sessionId);
    clearTimeout(batch.timer);
    host.emit("LinesAdded", { sessionId, lines: batch.lines });
  }

  host.on("session/event", ({ header }, event) => {
    // The lines of an agent's own subagents count as its own.
    const sessionId = host.lineage(header.id).find(isOurs);
    if (!sessionId) return;
    const added = linesIn(event, header);
    if (added.length && !waiting.has(sessionId)) {
      const timer = setTimeout(send, PATIENCE_MS, sessionId).unref();
      waiting.set(sessionId, { lines: [], timer });
    }
    waiting.get(sessionId)?.lines.push(...added);
    // An answer is sent before its calls run, since one of them may move the agent to another task.
    if (event.type === "assistant/message" || event.type === "turn/end") send(sessionId);
  });
}
