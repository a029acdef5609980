// Sends the person's actions, keeps the page current, and follows dsh's theme and address.
const { show } = await import(`${location.pathname}?asset=refresh.js`);

const CALM_MS = 400;
const RETRY_MS = 2000;
const READING_MS = 5000;
const READING_MS_PER_LETTER = 40;
const said = document.getElementById("said");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const isFramed = window.parent !== window;

if (isFramed) {
  const host = window.parent.document.body;
  const follow = () => {
    const isDark = host.hasAttribute("data-ds-dark-theme");
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  };
  new MutationObserver(follow).observe(host, { attributes: true });
  follow();
}

let clearing;
function say(text, { failed = false, lasts = false } = {}) {
  clearTimeout(clearing);
  said.textContent = text;
  said.classList.toggle("failed", failed);
  const ms = (READING_MS + text.length * READING_MS_PER_LETTER) * (failed ? 2 : 1);
  if (text && !lasts) clearing = setTimeout(say, ms, "");
}

/** Inside dsh the address is the fragment of dsh's own, so that Reload and Back work. */
function go(parameters) {
  parameters.delete("lang");
  window.parent.location.hash = `switchboard?${parameters}`;
}

const pending = new Set();

async function act(button) {
  const { ask, ...about } = button.dataset;
  if (button.ariaDisabled === "true" || pending.has(button.id) || (ask && !confirm(ask))) return;
  pending.add(button.id);
  try {
    const typed = button.form ? Object.fromEntries(new FormData(button.form)) : {};
    const response = await fetch(location.href, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...about, ...typed }),
    });
    say(await response.text(), { failed: !response.ok });
    if (response.ok) button.form?.reset();
  } catch {
    say(document.body.dataset.unanswered, { failed: true });
  } finally {
    pending.delete(button.id);
  }
}

document.addEventListener("click", (event) => {
  const [button, link] = [event.target.closest("button"), event.target.closest("a")];
  // The second click of a double click is never meant as another action.
  if (button && event.detail > 1) event.preventDefault();
  else if (button?.type === "button") act(button);
  if (!link || !isFramed || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const url = new URL(link.getAttribute("href"), location.href);
  if (url.hash) window.parent.location.hash = url.hash;
  else go(url.searchParams);
});

document.addEventListener("submit", (event) => {
  if (!event.submitter && !isFramed) return;
  event.preventDefault();
  if (event.submitter) act(event.submitter);
  else go(new URLSearchParams(new FormData(event.target)));
});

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
    revision = fresh.body.dataset.revision;
    if (isStale) say("");
    isStale = false;
    await sleep(CALM_MS);
  } catch (error) {
    say(`${document.body.dataset.stale} ${error.message}`, { failed: true, lasts: true });
    [isStale, revision] = [true, ""];
    await sleep(RETRY_MS);
  }
}
