// A reporter for Vitest that prints nothing, and hands the results to report.cjs.
import { createRequire } from "node:module";

const { report } = createRequire(import.meta.url)("./report.cjs");

function testsIn(group, above) {
  return (group.tasks ?? []).flatMap((task) => {
    const titles = [...above, task.name];
    const state = task.result?.state;
    if (task.tasks) {
      // A group has errors of its own when one of its hooks fails.
      const itself = task.result?.errors?.length ? [{ titles, outcome: "failed" }] : [];
      return [...testsIn(task, titles), ...itself];
    }
    if (state === "fail") return { titles, outcome: "failed" };
    return { titles, outcome: state === "pass" && !task.fails ? "passed" : "skipped" };
  });
}

export default class Reporter {
  onInit(vitest) {
    this.vitest = vitest;
  }

  /** Vitest 3 calls this, and `onFinished` as well. Older versions call only that. */
  onTestRunEnd() {
    this.onFinished();
  }

  onFinished() {
    if (this.hasReported) return;
    this.hasReported = true;
    // Projects can share a file, and the order decides which of two namesakes is the second.
    const project = (file) => file.projectName ?? "";
    const files = [...this.vitest.state.getFiles()];
    for (const file of files.sort((a, b) => project(a).localeCompare(project(b)))) {
      report("vitest", file.filepath, testsIn(file, []), file.result?.state === "fail");
    }
  }
}
