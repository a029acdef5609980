// Implements host/models.py: lists models, chooses a session's, and asks one for a single reply.

import { randomUUID } from "node:crypto";
import { isSubagent, refusal } from "./host.mjs";

/** Return a route without any empty key, since dsh rejects a value of null or undefined. */
export const plainRoute = ({ provider, model, reasoningEffort }) => ({
  provider,
  model,
  ...(reasoningEffort && { reasoningEffort }),
});

export function models(host) {
  const { ctx, need } = host;
  /** The provider that top-level sessions use in place of their own, by model id. */
  let rerouted = new Map();

  // This hook chooses the provider and model of each of an agent's requests.
  ctx.on(
    "agent/request",
    async ({ agent }, next) => {
      const config = await next();
      const provider = rerouted.get(config.model);
      return provider && !isSubagent(agent.session.header) ? { ...config, provider } : config;
    },
    { prepend: true },
  );

  async function describe({ id, name }) {
    const llm = need("llm");
    const withEfforts = async (model) => {
      const { reasoning } = await llm.resolveModelInfo(id, model.id);
      return { ...model, efforts: reasoning?.efforts.map((effort) => effort.id) ?? [] };
    };
    try {
      return { id, name, models: await Promise.all((await llm.listModels(id)).map(withEfforts)) };
    } catch (error) {
      return { id, name, models: [], error: error.message };
    }
  }

  /** Return the name of the variable in a provider's settings that says where its key is. */
  function keyVariableOf(id) {
    const { settingsNs, settingsPath } =
      need("llm")
        .listConfigurableProviders()
        .find(({ provider }) => provider === id) ?? {};
    const plugin = [...need("loader").entries()].find(({ options }) => options.id === settingsNs);
    // A setting that can change while dsh runs is an object whose `get` returns the value.
    const child = (config, key) => config?.[key]?.get?.() ?? config?.[key];
    return [...(settingsPath ?? []), "apiKeyEnv"].reduce(child, plugin?.fiber?.config);
  }

  async function provider({ id }) {
    const found = need("llm")
      .listProviders()
      .find((each) => each.id === id);
    return found && { ...(await describe(found)), keyVariable: keyVariableOf(id) };
  }

  async function selection({ sessionId }, signal) {
    const agent = ctx.agents.get(sessionId);
    // Only a top-level session can change its model, and only in a dsh that has this service. Any
    // other stays on the route of its last request, or on the one that it started with.
    if (agent && (isSubagent(agent.session.header) || !ctx.get("sessionController"))) {
      const lastUsed = agent.session.requestHeader()?.config;
      return { lastUsed, next: lastUsed ?? agent.options };
    }
    // Projections are values that dsh derives from a session's log, without loading the session.
    const found = await need("sessionController").projections({ sessionId }, signal);
    if (!found) throw refusal("session/not-found", `dsh has no session ${sessionId}.`);
    const { lastUsed, next } = found.values.modelSelection ?? {};
    return { lastUsed, next: next ?? need("agentDefaultModel").currentSelection() };
  }

  async function select({ sessionId, route }) {
    const controller = need("sessionController");
    const agent = host.agent(sessionId);
    if (controller.agents?.selectForNextRequest) {
      controller.agents.selectForNextRequest(agent, plainRoute(route));
    } else {
      // Without that internal method, only the public call is left, and it also saves the choice as
      // the default. dsh saves in order, so saving the old default afterwards undoes that.
      const before = need("agentDefaultModel").currentSelection();
      await controller.selectModel({ sessionId, ...plainRoute(route) });
      await need("agentDefaultModel").saveSelection(before);
    }
    await ctx.sessions.flush(agent.session);
  }

  async function complete({ sessionId, route, turns, system, maxTokens, seconds }, signal) {
    const { provider, model } = route;
    const agent = host.agent(sessionId);
    const messages = turns.map(({ role, text }) => ({
      id: randomUUID(),
      role,
      content: [{ type: "text", text }],
      source: role === "assistant" ? { kind: "model", provider, model } : { kind: "user" },
    }));
    const options = { ...(system && { system }), ...(maxTokens && { maxTokens }), messages };
    const start = (signalWithTimeout) =>
      need("llm").stream({ ...plainRoute(route), ...options, signal: signalWithTimeout });
    // `finish` keeps this value only if the stream ends without saying how.
    const result = { finish: "stream-failed", text: "", reasoning: "" };
    const chunks = host.gate.toolRequest(agent, { ...route, ...options }, signal, seconds, start);
    for await (const chunk of chunks) {
      if (chunk.type === "text-delta") result.text += chunk.text;
      if (chunk.type === "reasoning-delta") result.reasoning += chunk.text;
      if (chunk.type === "usage") result.usage = chunk.usage;
      if (chunk.type === "finish") {
        result.finish = chunk.reason.kind;
        result.failure = chunk.reason.failure;
      }
    }
    return result;
  }

  return {
    providers: () => Promise.all(need("llm").listProviders().map(describe)),
    provider,
    selection,
    select,
    default: () => need("agentDefaultModel").currentSelection(),
    async saveDefault({ route }) {
      await need("agentDefaultModel").saveSelection(plainRoute(route));
    },
    complete,
    reroute({ providers }) {
      rerouted = new Map(Object.entries(providers));
    },
  };
}
