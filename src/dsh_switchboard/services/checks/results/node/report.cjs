// Writes the results of Node's runner, Jest and Vitest as JUnit XML, which junit.py reads.
const { appendFileSync } = require("node:fs");
const { join } = require("node:path");

const ELEMENTS = { passed: "", failed: "<failure/>", skipped: "<skipped/>" };

/** Return text as the value of an attribute. XML cannot hold control characters at all. */
function quoted(text) {
  const allowed = String(text).replace(/[\p{Cc}\ufffe\uffff]/gu, " ");
  return `"${allowed.replace(/[&<>"]/g, (each) => `&#${each.charCodeAt(0)};`)}"`;
}

/**
 * Add the results of one file. Each test is `{ titles, outcome }`. `isBroken` says that the file
 * failed as a whole, which matters only if none of its tests did. If `runner` is followed by a colon
 * and an id, this report replaces an earlier one with that id.
 */
function report(runner, file, tests, isBroken) {
  const cases = tests.map(({ titles, outcome }) => [titles.join(" > ") || "(no name)", outcome]);
  if (isBroken && !tests.some((each) => each.outcome === "failed")) {
    cases.push([tests.length ? "(outside its tests)" : "", "failed"]);
  }
  const elements = cases.map(
    ([name, outcome]) =>
      `<testcase classname=${quoted(file)} name=${quoted(name)}>${ELEMENTS[outcome]}</testcase>`,
  );
  const suite = `<testsuite name="switchboard:${runner}">${elements.join("")}</testsuite>`;
  try {
    // One write, so that processes which end at the same time do not mix their results.
    appendFileSync(join(__dirname, "node.xml"), `<?xml version="1.0"?>${suite}`);
  } catch {
    // The tests go uncounted, which must not fail the check.
  }
}

module.exports = { report };
