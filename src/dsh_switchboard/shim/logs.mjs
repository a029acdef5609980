// The `logs` facet: reads a session's log, loaded or not.

import { textOf } from "./host.mjs";

const SPEAKERS = {
  "user/message": "user",
  "assistant/message": "assistant",
  "tool/result": "tool",
};
const PAGE_CHARACTERS = 1_000_000;

function said({ type, data }) {
  if (type === "tool/call") return `${data.name} ${data.arguments}`;
  return type in SPEAKERS ? textOf(data.message ?? data) : "";
}

export function logs(host) {
  return {
    transcript: ({ sessionId, last, longest }) =>
      host.withLog(sessionId, (events) => {
        const spoken = events.filter((event) => event.type in SPEAKERS && said(event));
        const lines = spoken.slice(-last).map((event) => {
          const whole = said(event);
          const text = whole.length > longest ? `${whole.slice(0, longest)}...(truncated)` : whole;
          return { seq: event.seq, type: SPEAKERS[event.type], time: event.time, text };
        });
        return { total: spoken.length, lines };
      }),

    page: ({ sessionId, start, most }) =>
      host.withLog(sessionId, (events) => {
        const entries = [];
        let size = 0;
        for (const event of events.slice(start, start + most)) {
          size += JSON.stringify(event).length;
          if (entries.length && size > PAGE_CHARACTERS) break;
          entries.push({ event, text: said(event) });
        }
        return { total: events.length, entries };
      }),
  };
}
