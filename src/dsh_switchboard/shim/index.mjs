// The entry point of the shim, Switchboard's plugin for dsh (whose plugin system is called Cordis).
//
// The shim starts the sidecar, a Python process, and carries calls and events between it and dsh.
// All policy is in Python.

import { agents } from "./agents.mjs";
import { board } from "./board.mjs";
import { commands } from "./commands.mjs";
import { confinements } from "./confinement.mjs";
import { dialogs } from "./dialogs.mjs";
import { edits } from "./edits.mjs";
import { hints } from "./hints.mjs";
import { holds } from "./holds.mjs";
import { createHost, describeHost, report } from "./host.mjs";
import { lines } from "./lines.mjs";
import { Link } from "./link.mjs";
import { logs } from "./logs.mjs";
import { mail } from "./mail.mjs";
import { models } from "./models.mjs";
import { plugins } from "./plugins.mjs";
import { loadProtections } from "./protections.mjs";
import { sessions } from "./sessions.mjs";
import { skills } from "./skills.mjs";
import { teams } from "./teams.mjs";
import { tools } from "./tools.mjs";
import { toolsets } from "./toolsets.mjs";
import { turnEndings } from "./turn_endings.mjs";

// dsh reads `name`, waits for the services in `inject`, and then calls `apply`.
export const name = "switchboard";
export const inject = ["tools", "agents", "sessions"];

/**
 * The groups of methods that Python can call. Each is declared in the module of that name in host/.
 */
const FACETS = {
  sessions,
  holds,
  mail,
  logs,
  dialogs,
  models,
  agents,
  commands,
  teams,
  skills,
  hints,
  edits,
  plugins,
};
/** The services of dsh that Switchboard uses. Python is told which of them this profile has. */
const SERVICES = [
  "agentDefaultModel",
  "agentPresets",
  "approval",
  "commands",
  "connection",
  "llm",
  "loader",
  "permissionPresets",
  "sandbox",
  "sandboxPolicy",
  "sessionController",
  "sessionPersistence",
  "sessionQuery",
  "skills",
  "subagents",
  "systemPrompt",
  "userQuestions",
  "workspaceController",
  "workspaceRegistry",
];

export async function apply(ctx, config) {
  try {
    await start(ctx, config);
  } catch (error) {
    report(`not started: ${error.message}`);
  }
}

async function start(ctx, config) {
  const link = new Link(config.command);
  const host = createHost(ctx, link, config.home);
  const { version, ...identity } = describeHost(ctx);
  const [python] = config.command;
  host.sandboxes = confinements(host, loadProtections(host, python, identity.home));
  const hello = { ...identity, processId: host.processId, switchboardHome: config.home };

  const firstAttempt = Promise.withResolvers();
  // A new session waits for the first attempt to start the sidecar. When it serves an editor (the
  // `acp` profile), dsh does not wait for `apply`, so a first request would lack the tools.
  host.on("agent/created", () => firstAttempt.promise);
  const { offer, reportShadowed } = tools(host);
  // This comes before the facets, so that Python has the lines of a turn before it hears of its end.
  lines(host);
  for (const [facet, create] of Object.entries(FACETS)) link.serve(facet, create(host));
  host.toolsets = toolsets(host);
  // This comes after the facets, so that a turn which is over ends before the gate can hold it.
  host.turnEndings = turnEndings(host);
  board(host);
  // dsh calls the inner function when it unloads the plugin.
  ctx.effect(() => () => link.close());

  link.keepOpen(hello, firstAttempt.resolve, async (offered) => {
    offer(offered);
    // Wait until every plugin has loaded, since their services may still be on their way.
    await ctx.get("loader")?.await?.();
    host.emit("HostStarted", { version, services: SERVICES.filter((each) => ctx.get(each)) });
    reportShadowed();
  });
  await firstAttempt.promise;
}
