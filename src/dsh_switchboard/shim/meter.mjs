// Counts the tokens of each model request, and keeps the charges on disk until the store has them.
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const KINDS = ["input", "output", "cacheRead", "cacheWrite"];
// This estimate is about right for English and code, and counts a little low for Chinese.
const BYTES_PER_TOKEN = 4;
// These are dsh's error codes for a request that the provider may have worked on. Any other code
// means that the provider refused the request, or that dsh could not even build it.
const MAY_BE_BILLED = [
  "ABORTED",
  "EMPTY_RESPONSE",
  "MALFORMED_RESPONSE",
  "PI_AI_ERROR", // An unclassified error from pi-ai, the library that talks to most providers.
  "SERVER",
  "STREAM_CLOSED",
  "TIMEOUT",
  "TRANSPORT",
];
// For most providers, dsh gives the HTTP status only at the start of the error's text, as in
// `429 Too Many Requests` or `API error (429)`.
const STATUS_IN_TEXT = /^(?:[\w ]+ \()?[45]\d\d\b/;
// A request in flight is noted on disk only after this long, which spares quick ones the write.
const NOTE_AFTER_MS = 100;

const tokensIn = (bytes) => Math.ceil(bytes / BYTES_PER_TOKEN);

// dsh has the same error for a provider that cannot be reached, which is free, and for one that
// hangs up on a request, which may be billed. Node's HTTP client, undici, reports on these channels
// whether the request was sent, and any status.
const currentExchange = new AsyncLocalStorage();
/** The exchange, `{ wasSent, status }`, in which each of undici's requests is recorded. */
const exchanges = new WeakMap();
subscribe("undici:request:create", ({ request }) => {
  const exchange = currentExchange.getStore();
  if (!exchange) return;
  exchanges.set(request, exchange);
  Object.assign(exchange, { wasSent: false, status: undefined });
});
subscribe("undici:client:sendHeaders", ({ request }) => {
  if (exchanges.has(request)) exchanges.get(request).wasSent = true;
});
subscribe("undici:request:headers", ({ request, response }) => {
  if (!exchanges.has(request)) return;
  Object.assign(exchanges.get(request), { wasSent: true, status: response.statusCode });
});

/** The measurement of one model request's tokens. */
export class Reading {
  #request;
  /** The token counts that the provider reported, if it did. */
  #usage;
  #outputBytes = 0;
  #finishReason;
  /** What is known of the latest HTTP request. This stays empty if dsh's adapter makes none. */
  #exchange = {};

  constructor(request) {
    this.#request = request;
  }

  /** Pass on the chunks of the stream that `start` returns, and take note of each. */
  async *follow(start) {
    // Each step of the stream runs in this context, so that the channels above can tell whose HTTP
    // request they see.
    const watched = (call) => currentExchange.run(this.#exchange, call);
    const stream = watched(start);
    const chunks = stream[Symbol.asyncIterator]?.() ?? stream[Symbol.iterator]();
    const iterator = {
      next: () => watched(() => chunks.next()),
      return: chunks.return?.bind(chunks),
    };
    for await (const chunk of { [Symbol.asyncIterator]: () => iterator }) {
      if (chunk.type === "usage") this.#usage = chunk.usage;
      else if (chunk.type === "finish") this.#finishReason = chunk.reason;
      else this.#outputBytes += Buffer.byteLength(chunk.text ?? chunk.argumentsDelta ?? "");
      yield chunk;
    }
  }

  /** Whether the request never reached the provider, or the provider turned it away. */
  get #isFree() {
    const { wasSent, status } = this.#exchange;
    const { kind, failure } = this.#finishReason ?? {};
    const endedWell = kind && !failure;
    if (this.#outputBytes || endedWell) return false;
    if (wasSent === false || (status ?? failure?.status) >= 400) return true;
    if (kind !== "error") return false;
    return !MAY_BE_BILLED.includes(failure.code) || STATUS_IN_TEXT.test(failure.message);
  }

  /**
   * Return the tokens that the provider reported, or else an estimate. Undefined means no charge.
   */
  result() {
    const tokens = Object.fromEntries(
      KINDS.map((kind) => [kind, this.#usage?.[`${kind}Tokens`] ?? 0]),
    );
    const output = tokensIn(this.#outputBytes);
    const providerReportedTokens = Object.values(tokens).some(Boolean);
    if (!providerReportedTokens) {
      return this.#isFree ? undefined : this.estimate();
    }
    // Some providers report the input first, and the output only at the end of a whole reply.
    const brokeOff = !this.#finishReason || this.#finishReason.failure;
    const lacksOutput = brokeOff && output > tokens.output;
    return lacksOutput
      ? { tokens: { ...tokens, output }, estimated: true }
      : { tokens, estimated: false };
  }

  /** Estimate the tokens used so far, from the sizes of the request and of the reply. */
  estimate() {
    const { system, messages, tools } = this.#request;
    const sent = JSON.stringify([system, tools, messages?.map(({ content }) => content)]);
    const input = tokensIn(Buffer.byteLength(sent));
    const output = tokensIn(this.#outputBytes);
    return { tokens: { input, output, cacheRead: 0, cacheWrite: 0 }, estimated: true };
  }
}

/**
 * Return the functions that keep charges in files, from which Python counts them if dsh is killed.
 */
export function chargeFiles(host) {
  const directory = join(host.home, "charges");
  const path = join(directory, `${host.processId}.jsonl`);
  const guarded = (action) => host.guarded("charges", action);
  let exists = false;
  let estimatesWritten = 0;
  return {
    add: guarded((charge) => {
      if (!exists) mkdirSync(directory, { recursive: true });
      exists = true;
      appendFileSync(path, `${JSON.stringify(charge)}\n`);
    }),
    clear: guarded(() => {
      if (exists) rmSync(path, { force: true });
      exists = false;
    }),
    /** Keep `estimate()` of a request on disk until the function that this returns is called. */
    noteInFlight(estimate) {
      let estimatePath;
      const write = guarded(() => {
        const serial = ++estimatesWritten;
        estimatePath = join(directory, `${host.processId}.${serial}.open`);
        mkdirSync(directory, { recursive: true });
        writeFileSync(estimatePath, JSON.stringify({ serial, at: Date.now(), ...estimate() }));
      });
      const timer = setTimeout(write, NOTE_AFTER_MS).unref();
      return guarded(() => {
        clearTimeout(timer);
        if (estimatePath) rmSync(estimatePath, { force: true });
      });
    },
  };
}
