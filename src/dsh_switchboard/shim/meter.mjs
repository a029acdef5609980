// Counts one model request's tokens, and keeps the charges on disk until the store has them.
import { appendFileSync, mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";

const KINDS = ["input", "output", "cacheRead", "cacheWrite"];
// About right for English and code, and a little low for Chinese.
const BYTES_PER_TOKEN = 4;

const guess = (bytes) => Math.ceil(bytes / BYTES_PER_TOKEN);

export class Reading {
  #usage;
  #outputBytes = 0;
  #wasAnswered = false;

  see(chunk) {
    if (chunk.type === "usage") this.#usage = chunk.usage;
    else if (chunk.type === "finish") {
      const { kind, failure } = chunk.reason;
      this.#wasAnswered = !["error", "aborted"].includes(kind) || /EMPTY/.test(failure?.code);
    } else this.#outputBytes += Buffer.byteLength(chunk.text ?? chunk.argumentsDelta ?? "");
  }

  /** Undefined for a request that the provider turned away, which it does not bill. */
  result({ system, messages, tools }) {
    const tokens = Object.fromEntries(
      KINDS.map((kind) => [kind, this.#usage?.[`${kind}Tokens`] ?? 0]),
    );
    if (Object.values(tokens).some(Boolean)) return { tokens, estimated: false };
    if (!this.#wasAnswered && !this.#outputBytes) return undefined;
    const sent = JSON.stringify([system, tools, messages?.map(({ content }) => content)]);
    const guessed = { input: guess(Buffer.byteLength(sent)), output: guess(this.#outputBytes) };
    return { tokens: { ...tokens, ...guessed }, estimated: true };
  }
}

export function chargeFile(path) {
  let exists = false;
  return {
    add(charge) {
      if (!exists) mkdirSync(dirname(path), { recursive: true });
      exists = true;
      appendFileSync(path, `${JSON.stringify(charge)}\n`);
    },
    clear() {
      if (exists) rmSync(path, { force: true });
      exists = false;
    },
  };
}
