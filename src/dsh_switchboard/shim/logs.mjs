// Implements host/logs.py: reads a session's log, whether or not the session is loaded.

import { createHash } from "node:crypto";
import { isFromPerson, refusal, textOf } from "./host.mjs";

const SPEAKERS = {
  "user/message": "user",
  "assistant/message": "assistant",
  "tool/call": "assistant",
  "tool/result": "tool",
};
/** The sources of mail: Switchboard, another agent, and dsh's notice that a subagent has ended. */
const MAIL_KINDS = ["team-message", "agent-message", "subagent-settled"];
const PAGE_CHARACTERS = 1_000_000;

/**
 * Return whose words an event holds. dsh logs all that a model is given as `user/message`: the
 * person's prompts, but also mail, the task that starts a subagent, and context that dsh or a
 * plugin adds.
 */
export function speakerOf({ type, data }, header) {
  if (type !== "user/message") return SPEAKERS[type];
  const kind = data.source?.kind;
  if (kind === "user") return isFromPerson({ session: { header } }, data) ? "user" : "task";
  return MAIL_KINDS.includes(kind) ? "mail" : "context";
}

/** Add a `speaker` to a `user/message` event, which would otherwise pass for the person's. */
const labelled = (event, header) =>
  event.type === "user/message" ? { ...event, speaker: speakerOf(event, header) } : event;

/** Return an event's readable text, which is empty for dsh's bookkeeping. */
function readableText({ type, data }) {
  if (type === "tool/call") return `${data.name} ${data.arguments}`;
  return type in SPEAKERS ? textOf(data.message ?? data) : "";
}

/** Return the index of the event whose sequence number is `seq`, or refuse if there is none. */
function positionOf(events, seq) {
  const position = events.findIndex((event) => event.seq === seq);
  if (position >= 0) return position;
  throw refusal(
    "event-not-found",
    `The log has no event ${seq}. It ends at ${events.at(-1)?.seq}.`,
  );
}

/** Return about `longest` characters of the text, from around the first match. */
function excerpt(text, match, longest) {
  if (text.length <= longest) return text;
  const start = Math.max(0, text.toLowerCase().indexOf(match.toLowerCase()) - longest / 4);
  return `${start ? "…" : ""}${text.slice(start, start + longest)}…`;
}

export function logs(host) {
  /** Return the `last` matching events, with `longest` characters of text each, or none for 0. */
  async function index({ sessionId, types, text, last, longest }) {
    const query = host.need("sessionQuery");
    const filters = [
      ...(types.length ? [{ kind: "type", values: types }] : []),
      ...(text ? [{ kind: "text", text }] : []),
    ];
    const withText = longest ? await query.filterEvents(sessionId, filters) : [];
    const texts = new Map(withText.map((each) => [each.seq, each.text]));
    // dsh's filter skips events that have no text, such as `turn/start`, so it is used alone only
    // for a search by text.
    const all = text ? withText : await query.listEvents(sessionId);
    const found = all.filter(({ type }) => !types.length || types.includes(type));
    const speakers = await host.withLog(sessionId, (log, header) => {
      const userMessages = log.filter(({ type }) => type === "user/message");
      return new Map(userMessages.map((event) => [event.seq, speakerOf(event, header)]));
    });
    const events = found.slice(-last).map((each) => ({
      ...each,
      ...(speakers.has(each.seq) && { speaker: speakers.get(each.seq) }),
      ...(longest && { text: excerpt(texts.get(each.seq) ?? "", text ?? "", longest) }),
    }));
    return { total: found.length, events };
  }

  return {
    index,

    window: ({ sessionId, seq, before, after }) =>
      host.withLog(sessionId, (events, header) => {
        const at = positionOf(events, seq);
        const around = events.slice(Math.max(0, at - before), at + after + 1);
        return { session: header, events: around.map((event) => labelled(event, header)) };
      }),

    proof: ({ sessionId, seq }) =>
      host.withLog(sessionId, (events) => {
        const event = events[positionOf(events, seq)];
        const hash = createHash("sha256").update(JSON.stringify(event)).digest("hex");
        return { type: event.type, hash };
      }),

    trace: ({ sessionId }, signal) => host.need("sessionQuery").traceSession(sessionId, signal),

    transcript: ({ sessionId, last, longest }) =>
      host.withLog(sessionId, (events, header) => {
        const spoken = events.filter((event) => event.type in SPEAKERS && readableText(event));
        const lines = spoken.slice(-last).map((event) => {
          const whole = readableText(event);
          const text = whole.length > longest ? `${whole.slice(0, longest)}...(truncated)` : whole;
          const tool = event.type === "tool/call" ? event.data.name : undefined;
          return { seq: event.seq, type: speakerOf(event, header), time: event.time, text, tool };
        });
        return { total: spoken.length, lines };
      }),

    page: ({ sessionId, start, most }) =>
      host.withLog(sessionId, (events, header) => {
        const entries = [];
        let size = 0;
        for (const event of events.slice(start, start + most)) {
          size += JSON.stringify(event).length;
          if (entries.length && size > PAGE_CHARACTERS) break;
          entries.push({ event: labelled(event, header), text: readableText(event) });
        }
        return { total: events.length, entries };
      }),
  };
}
