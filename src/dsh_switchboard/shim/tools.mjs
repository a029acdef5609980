// Registers the tools and slash commands that the sidecar offers, and forwards their calls.

import { isFromPerson, isSubagent, report } from "./host.mjs";

export function tools(host) {
  const { ctx, lastWork, tools: registered } = host;
  let hasCommands = false;
  /** The `execute` function of each of our tools, even one whose name another plugin had taken. */
  const executors = new Map();
  /** The names of our tools that another plugin's tool hides. */
  const shadowed = new Set();
  /** The largest number of tools that any session has been offered. */
  let mostOffered = 0;
  const tellSidecar = () =>
    host.emit("ToolsShadowed", { names: [...shadowed].sort(), offered: mostOffered });

  /**
   * Look for our tools that are hidden from an agent, and return whether there is news for Python.
   *
   * A preset, the set of plugins that an agent runs with, can have a tool with the same name as one
   * of ours. dsh then silently uses that tool, but only in agents with that preset. With no agent,
   * this checks the tools that all agents share.
   */
  function findShadowed(agent) {
    const visible = [...(ctx.tools.view?.(agent).visible ?? [])];
    const hasMoreTools = visible.length > mostOffered;
    mostOffered = Math.max(mostOffered, visible.length);
    const found = visible
      .filter(([name, { execute }]) => executors.has(name) && executors.get(name) !== execute)
      .map(([name]) => name)
      .filter((name) => !shadowed.has(name));
    if (!found.length) return hasMoreTools;
    for (const name of found) shadowed.add(name);
    report(`another plugin shadows ${found.join(", ")}. See \`switchboard doctor\`.`);
    return true;
  }

  // Note each session's last real work, by which Python's loop breaker finds sessions that only
  // mail each other. `run_code` runs a program that calls tools, and is not work in itself. dsh
  // logs each of that program's calls as `tool/ptc-dispatch-start`.
  host.on("session/event", (session, { type, seq, data }) => {
    const isCall = type === "tool/call" || type === "tool/ptc-dispatch-start";
    const worked = isCall && data.name !== "run_code" && !host.isChatter(data);
    const prompted = type === "user/message" && isFromPerson({ session }, data);
    if (worked || prompted) lastWork.set(session, seq);
    if (type === "turn/start" && findShadowed(ctx.agents.get(session.header.id))) tellSidecar();
  });

  host.on("agent/created", ({ agent }) => {
    const deny = [...registered.values()].filter((tool) => !tool.forSubagents);
    if (isSubagent(agent.session.header) && deny.length) {
      agent.ctx.tools.restrict({ deny: deny.map((tool) => tool.name) });
    }
  });

  function registerTool(tool) {
    const { name, description, parameters } = tool;
    const definition = {
      name,
      description,
      parameters,
      isConcurrencySafe: () => tool.concurrent,
      output: { schema: { type: "string" }, render: (_args, text) => [{ type: "text", text }] },
      execute: async (args, execution) => {
        const { session } = execution.agent;
        const call = {
          name,
          arguments: args ?? null,
          callId: execution.callId ?? null,
          sessionId: session.header.id,
          subagent: isSubagent(session.header),
          cwd: host.directoryOf(session) ?? null,
          workspace: session.header.cwd ?? null,
          work: lastWork.get(session) ?? 0,
        };
        const receipt = await host.request("tool", call, execution.signal);
        host.turnEndings.afterCall(name, execution, receipt);
        return receipt;
      },
    };
    executors.set(name, definition.execute);
    // A name that another plugin has taken is skipped, and `findShadowed` reports it. That needs
    // `view`, so in a dsh without it the error from `register` serves as the report.
    if (ctx.tools.view && ctx.tools.get(name)) return;
    ctx.tools.register(definition);
    registered.set(name, tool);
  }

  function registerCommand(scope, { name, description, hint }) {
    const handler = async ({ agent, rawInput }) => {
      const { id, cwd } = agent.session.header;
      const call = { name, sessionId: id, cwd: cwd ?? null, text: rawInput ?? "" };
      try {
        return { kind: "success", text: await host.requestWithRetry("command", call) };
      } catch (error) {
        return { kind: "error", text: error.message };
      }
    };
    scope.commands.register({ name, description, ...(hint && { input: { hint } }), handler });
  }

  /** Register each item, and only report one that fails, so that the rest still work. */
  const registerEach = (items, register) => {
    for (const item of items) {
      try {
        register(item);
      } catch (error) {
        report(`${item.name} is not available: ${error.message}`);
      }
    }
  };

  // Tools and commands are registered once, and stay the same when the sidecar restarts. That keeps
  // the providers' prompt caches valid.
  function offer(given) {
    if (!registered.size) registerEach(given.tools, registerTool);
    if (hasCommands) return;
    hasCommands = true;
    ctx.inject(["commands"], (scope) =>
      registerEach(given.commands, (it) => registerCommand(scope, it)),
    );
  }

  function reportShadowed() {
    findShadowed();
    tellSidecar();
  }

  return { offer, reportShadowed };
}
