// The board's script. It sends each press of a button to the sidecar, and keeps the page current.
// Inside dsh, where the board is a frame, it also follows dsh's theme and uses dsh's address.
const { show } = await import(`${location.pathname}?asset=refresh.js`);

// A burst of changes updates the page at most this often.
const CALM_MS = 400;
const RETRY_MS = 2000;
// This status refuses a press because the page had shown an older version of its subject.
const STALE = 412;
// A message stays in the status line for this long, and longer for each of its letters.
const READING_MS = 5000;
const READING_MS_PER_LETTER = 40;
const said = document.getElementById("said");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const isFramed = window.parent !== window;

if (isFramed) {
  document.body.classList.add("framed");
  const host = window.parent.document.body;
  const follow = () => {
    const isDark = host.hasAttribute("data-ds-dark-theme");
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  };
  new MutationObserver(follow).observe(host, { attributes: true });
  follow();
}

let clearing;
/** Show a message in the status line. It is cleared after a while, unless it `lasts`. */
function say(text, { failed = false, lasts = false } = {}) {
  clearTimeout(clearing);
  said.textContent = text;
  said.classList.toggle("failed", failed);
  const ms = (READING_MS + text.length * READING_MS_PER_LETTER) * (failed ? 2 : 1);
  if (text && !lasts) clearing = setTimeout(say, ms, "");
}

/** Open another view by changing the fragment of dsh's address, so that Reload and Back work. */
function go(parameters) {
  parameters.delete("lang");
  window.parent.location.hash = `switchboard?${parameters}`;
}

// The ids of the buttons whose actions have not been answered yet.
const pending = new Set();

// For each button that acts on a version of something, the one that the page showed when the button
// could first be pressed. An update must not swap it for one that the person has not read.
const seen = new Map();

function noteSeen() {
  for (const id of seen.keys()) if (!document.getElementById(id)) seen.delete(id);
  for (const button of document.querySelectorAll("button[data-seen]")) {
    if (!seen.has(button.id) && button.ariaDisabled !== "true")
      seen.set(button.id, button.dataset.seen);
  }
}

/** Send a button's `data-` attributes and its form's fields, and show the reply. */
async function act(button) {
  const { ask, ...about } = button.dataset;
  if (button.ariaDisabled === "true") return say(button.title, { failed: true });
  if (pending.has(button.id)) return;
  if (ask && !confirm(ask)) return;
  pending.add(button.id);
  say("…", { lasts: true }); // A halt or a launch takes some seconds.
  try {
    const typed = button.form ? Object.fromEntries(new FormData(button.form)) : {};
    const response = await fetch(location.href, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...about, ...typed, seen: seen.get(button.id) ?? about.seen }),
    });
    say(await response.text(), { failed: !response.ok });
    if (response.ok) button.form?.reset();
    if (!about.seen || !(response.ok || response.status === STALE)) return;
    // The reply has told the person of any change, so the next press is for what is shown then.
    for (const each of button.form?.elements ?? [button]) seen.delete(each.id);
    if (!response.ok) noteSeen();
  } catch {
    say(document.body.dataset.unanswered, { failed: true });
  } finally {
    pending.delete(button.id);
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  const link = event.target.closest("a");
  // The second click of a double click is never meant as another action.
  if (button && event.detail > 1) event.preventDefault();
  else if (button?.type === "button") act(button);
  const isToAnotherPage = link && !link.target && !link.matches(".skip");
  if (!isToAnotherPage || !isFramed || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const url = new URL(link.getAttribute("href"), location.href);
  if (url.hash) window.parent.location.hash = url.hash;
  else go(url.searchParams);
});

// A form with a button is an action. One with no button is a search, which opens another view.
document.addEventListener("submit", (event) => {
  if (!event.submitter && !isFramed) return;
  event.preventDefault();
  if (event.submitter) act(event.submitter);
  else go(new URLSearchParams(new FormData(event.target)));
});

// Ask for this page over and over. The sidecar answers once the store has changed since `revision`.
noteSeen();
document.body.dataset.isLive = "";
let revision = document.body.dataset.revision;
let isStale = false;
for (;;) {
  try {
    const url = new URL(location);
    url.searchParams.set("after", revision);
    const response = await fetch(url);
    const text = await response.text();
    const fresh = new DOMParser().parseFromString(text, "text/html");
    if (!response.headers.get("Content-Type")?.startsWith("text/html")) throw new Error(text);
    show(fresh);
    noteSeen();
    revision = fresh.body.dataset.revision;
    if (isStale) say("");
    isStale = false;
    await sleep(CALM_MS);
  } catch (error) {
    say(`${document.body.dataset.stale} ${error.message}`, { failed: true, lasts: true });
    isStale = true;
    revision = ""; // With no revision, the next request is answered at once.
    await sleep(RETRY_MS);
  }
}
