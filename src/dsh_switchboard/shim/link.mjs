// Runs the sidecar, starts it again when it dies, and carries calls both ways over its stdio.
//
// Each line is one JSON frame: a call `{ id, method, params }`, its reply `{ id, result }` or
// `{ id, error }`, a `{ cancel }` with a call's id, an `{ event, params }`, or a `{ ping }`.

import headStart from "./head_start.cjs";
import { refusal, report } from "./host.mjs";

const FRAME_LIMIT_BYTES = 16 * 1024 * 1024;
const HANDSHAKE_MS = 30_000;
/** How long a request waits for a sidecar that is starting, before it is refused. */
const RESTART_WAIT_MS = 10_000;
const FIRST_BACKOFF_MS = 100;
const LONGEST_BACKOFF_MS = 15_000;
const PING_MS = 4000;
// A sidecar that leaves this many pings in a row unanswered is killed.
const SILENT_PINGS = 5;

// dsh may cut a title in the middle of an emoji, and Python cannot store half of one.
const wellFormed = (_key, value) => (typeof value === "string" ? value.toWellFormed() : value);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms).unref());

export class Link {
  #command;
  #facets = {};
  #child;
  /** Whether a sidecar is running and has answered `hello`. */
  #isConnected = false;
  /** Whether dsh has unloaded the plugin, so that no sidecar is to be started again. */
  #isUnloaded = false;
  /** Resolves when the current attempt to start the sidecar has succeeded or failed. */
  #startAttempt = Promise.withResolvers();
  /** Why the last attempt to start the sidecar failed, if it did. */
  #problem;
  #nextId = 1;
  /** The shim's calls that await a reply, by id. */
  #pending = new Map();
  /** The abort controllers of the sidecar's calls that are running here, by id. */
  #serving = new Map();
  #silentPings = 0;

  constructor(command) {
    this.#command = command;
  }

  /** Let Python call an object's methods, by names such as `mail.deliver`. */
  serve(facet, methods) {
    this.#facets[facet] = methods;
  }

  /**
   * Keep a sidecar running until `close` is called.
   *
   * Each new sidecar is sent `hello`, and its answer goes to `onConnected`. `onAttempt` is called
   * after every attempt to start one, whether or not it worked.
   */
  async keepOpen(hello, onAttempt, onConnected) {
    let backoff = FIRST_BACKOFF_MS;
    while (!this.#isUnloaded) {
      const began = Date.now();
      let exited;
      try {
        exited = this.#spawn();
        const offered = await this.#call("hello", hello, AbortSignal.timeout(HANDSHAKE_MS));
        this.#isConnected = true;
        this.#problem = undefined;
        onConnected(offered).catch((error) => report(error.stack));
      } catch (error) {
        const isNewProblem = error.message !== this.#problem;
        if (isNewProblem && !this.#isUnloaded) {
          report(`cannot start, so its tools are missing until this is fixed: ${error.message}`);
        }
        this.#problem = error.message;
        this.#child?.kill("SIGKILL");
      }
      onAttempt();
      this.#startAttempt.resolve();
      await exited;
      const ranForAWhile = Date.now() - began > LONGEST_BACKOFF_MS && !this.#problem;
      if (ranForAWhile) backoff = FIRST_BACKOFF_MS;
      await sleep(backoff);
      backoff = Math.min(backoff * 2, LONGEST_BACKOFF_MS);
    }
  }

  close() {
    this.#isUnloaded = true;
    this.#child?.stdin.end();
  }

  /**
   * Send an event, or drop it if the sidecar is down. A new sidecar asks dsh for the current state.
   */
  emit(event, params) {
    if (this.#isConnected) this.#send({ event, params });
  }

  async request(method, params, signal) {
    if (!this.#isConnected && !this.#problem) {
      await Promise.race([this.#startAttempt.promise, sleep(RESTART_WAIT_MS)]);
    }
    if (this.#isConnected) return this.#call(method, params, signal);
    const why = this.#problem ?? "It is restarting.";
    throw refusal("sidecar-unavailable", `Switchboard is not running, so nothing was done. ${why}`);
  }

  /** Start the sidecar, and return a promise that resolves when it has exited. */
  #spawn() {
    const child = headStart.take(this.#command) ?? headStart.spawnSidecar(this.#command);
    this.#child = child;
    // Lines are split by hand, because Node's readline also ends a line at U+2028.
    let partial = "";
    child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = chunk.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop();
      for (const line of lines) this.#receive(line, child);
    });
    child.stdin.on("error", () => {}); // The `close` event below reports the failure.
    return new Promise((resolve) => {
      let cause;
      const watch = this.#watch(child, () => {
        cause = `the sidecar did not answer for ${(SILENT_PINGS * PING_MS) / 1000} s`;
      });
      child.on("error", (error) => {
        cause = error.message;
      });
      child.on("close", (code, signal) => {
        clearInterval(watch);
        this.#failCallsInFlight(cause ?? `the sidecar ended with ${signal ?? `code ${code}`}`);
        resolve();
      });
    });
  }

  /**
   * Ping the sidecar, and kill it if it stops answering. Pings are counted rather than time, so
   * that a machine's sleep is not mistaken for silence.
   */
  #watch(child, onFrozen) {
    this.#silentPings = 0;
    return setInterval(() => {
      if (!this.#isConnected) return;
      if (this.#silentPings++ < SILENT_PINGS) return this.#send({ ping: true }, child);
      onFrozen();
      child.kill("SIGKILL");
    }, PING_MS).unref();
  }

  /** Fail or abort every call that was in flight when the sidecar ended. */
  #failCallsInFlight(cause) {
    const message = this.#isConnected ? `Switchboard stopped (${cause}): outcome unknown.` : cause;
    if (this.#isConnected && !this.#isUnloaded) report(`${cause}; restarting it`);
    this.#isConnected = false;
    this.#startAttempt = Promise.withResolvers();
    for (const { reject } of this.#pending.values()) reject(refusal("outcome-unknown", message));
    for (const controller of this.#serving.values()) controller.abort();
    this.#serving = new Map();
  }

  #send(frame, child = this.#child) {
    const line = `${JSON.stringify(frame, wellFormed)}\n`;
    if (Buffer.byteLength(line) > FRAME_LIMIT_BYTES) {
      throw refusal("too-large", "That is over Switchboard's 16 MiB limit for one call.");
    }
    if (child.stdin.writable) child.stdin.write(line);
  }

  async #call(method, params, signal) {
    signal?.throwIfAborted();
    const id = this.#nextId++;
    const reply = Promise.withResolvers();
    // dsh waits for a tool even after it has aborted it, so the call fails at once, without waiting
    // for the sidecar.
    const abort = () => {
      this.#send({ cancel: id });
      reply.reject(refusal("cancelled", "The call was cancelled or timed out: outcome unknown."));
    };
    this.#pending.set(id, reply);
    signal?.addEventListener("abort", abort);
    try {
      this.#send({ id, method, params });
      return await reply.promise;
    } finally {
      this.#pending.delete(id);
      signal?.removeEventListener("abort", abort);
    }
  }

  #receive(line, child) {
    let frame;
    try {
      frame = JSON.parse(line);
    } catch {
      return report(`the sidecar printed: ${line.slice(0, 200)}`);
    }
    this.#silentPings = 0;
    if (frame.method) this.#answer(frame, child);
    else if (frame.cancel) this.#serving.get(frame.cancel)?.abort();
    else if (frame.error) {
      this.#pending.get(frame.id)?.reject(refusal(frame.error.reason, frame.error.message));
    } else this.#pending.get(frame.id)?.resolve(frame.result);
  }

  async #answer({ id, method, params }, child) {
    // Each sidecar gets a new map, and numbers its calls afresh. Keeping hold of this map stops a
    // call that outlives its sidecar from removing the next sidecar's call with the same id.
    const serving = this.#serving;
    const controller = new AbortController();
    serving.set(id, controller);
    try {
      const [facet, name] = method.split(".");
      const camelCase = name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
      const result = await this.#facets[facet][camelCase](params, controller.signal);
      this.#send({ id, result: result ?? null }, child);
    } catch (error) {
      const reason = typeof error?.code === "string" ? error.code : "host-error";
      this.#send({ id, error: { reason, message: String(error?.message ?? error) } }, child);
    } finally {
      serving.delete(id);
    }
  }
}
