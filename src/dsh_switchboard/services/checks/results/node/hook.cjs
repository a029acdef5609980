// Node loads this into every process of a check. In a test runner, it arranges for the results.
const { createHook } = require("node:async_hooks");
const { existsSync, readFileSync } = require("node:fs");
const Module = require("node:module");
const { basename, join, relative, resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const { isMainThread } = require("node:worker_threads");
const { report } = require("./report.cjs");

const { argv, env, execArgv } = process;
const program = argv[1] ?? "";

/** Keep any runner that a test starts from being counted. The variable holds pytest's options. */
function stopCountingInChildren() {
  if (env.PYTEST_ADDOPTS && env.SWITCHBOARD_COUNTING) {
    env.PYTEST_ADDOPTS = env.PYTEST_ADDOPTS.replace(env.SWITCHBOARD_COUNTING, "");
  }
  delete env.SWITCHBOARD_COUNTING;
}

/** Read what Jest's `runCLI` returns. An option for a reporter would replace the project's own. */
function watchJest() {
  stopCountingInChildren();
  const load = Module._load;
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (request !== "@jest/core") return loaded;
    const runCLI = async (...options) => {
      const run = await loaded.runCLI(...options);
      for (const file of run?.results?.testResults ?? []) {
        const tests = file.testResults.map((each) => ({
          titles: [...each.ancestorTitles, each.title],
          outcome: jestOutcome(each),
        }));
        report("jest", file.testFilePath, tests, Boolean(file.testExecError));
      }
      return run;
    };
    return { ...loaded, __esModule: true, runCLI };
  };
}

function jestOutcome({ status, failing }) {
  if (status === "failed") return "failed";
  return status === "passed" && !failing ? "passed" : "skipped";
}

/** Add our reporter to Vitest's options. */
function watchVitest() {
  stopCountingInChildren();
  if (["bench", "init", "list"].includes(argv[2])) return;
  // Vite 6 loads no file from outside the project, but it leaves a data URL to Node.
  const file = pathToFileURL(join(__dirname, "vitest.mjs")).href;
  const source = encodeURIComponent(`export { default } from "${file}";`);
  const added = [`--reporter=data:text/javascript,${source}`];
  if (!argv.some((each) => each.startsWith("--reporter"))) {
    // The option replaces the reporters in the configuration, whose files the check may need.
    if (configuresReportFile()) return;
    added.unshift("--reporter=default");
  }
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...added);
}

function configuresReportFile() {
  const endings = ["js", "mjs", "cjs", "ts", "mts", "cts"];
  return ["vitest", "vite"]
    .flatMap((tool) => endings.map((ending) => `${tool}.config.${ending}`))
    .some((file) => existsSync(file) && readFileSync(file, "utf8").includes("outputFile"));
}

/**
 * Listen to `node:test` in the process that runs a file's tests.
 *
 * A reporter cannot be added from here, since newer versions load no hook into `node --test`
 * itself. Each test is an asynchronous resource, and the first one has the stream of events.
 */
function watchNodeTests() {
  const testsByFile = new Map();
  const titles = [];
  const runsOneFile = !execArgv.includes("--test");
  let isCounted = Boolean(env.NODE_TEST_CONTEXT);
  // A crash can skip the handlers of "exit", so the file is broken until they say otherwise.
  const name = `node:${process.pid}-${process.hrtime.bigint()}`;
  if (isCounted) {
    stopCountingInChildren();
    report(name, program, [], true);
  }

  function note(event, outcome) {
    const file = runsOneFile ? program : (event.file ?? "");
    if (!testsByFile.has(file)) testsByFile.set(file, []);
    const isSet = (mark) => mark !== undefined && mark !== false;
    const isSkipped = [event.skip, event.todo, event.expectFailure].some(isSet);
    // A group is not a test, but it can fail by itself. A file is not one either.
    const failsByItself =
      outcome === "failed" && event.details?.error?.failureType !== "subtestsFailed";
    if (event.details?.type === "suite" && !failsByItself) return;
    if (event.nesting === 0 && resolve(event.name) === file) return;
    testsByFile.get(file).push({
      titles: [...titles.slice(0, event.nesting), event.name],
      outcome: isSkipped ? "skipped" : outcome,
    });
  }

  let root;
  const hook = createHook({
    init(_id, type, _trigger, resource) {
      if (type !== "Test") return;
      if (!root) {
        root = resource;
        return;
      }
      hook.disable();
      // A process that only starts one for each file leaves the counting to those.
      if (resource.constructor.name === "FileTest") return;
      isCounted = true;
      stopCountingInChildren();
      root.reporter?.on?.("test:start", (event) =>
        titles.splice(event.nesting, Infinity, event.name),
      );
      root.reporter?.on?.("test:pass", (event) => note(event, "passed"));
      root.reporter?.on?.("test:fail", (event) => note(event, "failed"));
    },
  }).enable();

  process.on("exit", (code) => {
    if (!isCounted) return;
    if (runsOneFile && !testsByFile.size) testsByFile.set(program, []);
    for (const [file, tests] of testsByFile) {
      report(runsOneFile ? name : "node", file, tests, runsOneFile && code !== 0);
    }
  });
}

function watchRunner() {
  if (/^jest(\.js)?$/.test(basename(program)) || /react-scripts.scripts.test/.test(program)) {
    watchJest();
  } else if (/^vitest(\.mjs)?$/.test(basename(program))) {
    watchVitest();
  } else if (
    env.NODE_TEST_CONTEXT ||
    execArgv.includes("--test") ||
    /test|spec/.test(relative(".", program))
  ) {
    watchNodeTests();
  }
}

try {
  if (isMainThread && env.SWITCHBOARD_COUNTING && !env.PYTEST_CURRENT_TEST) watchRunner();
} catch {
  // The process goes uncounted, but it must still run.
}
