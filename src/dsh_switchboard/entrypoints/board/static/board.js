// Keeps the page current, sends the person's actions, and follows dsh's light or dark theme.

const CALM_MS = 250;
const RETRY_MS = 2000;
const said = document.getElementById("said");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const regions = (page) => [...page.querySelectorAll("[data-live]")];
const shown = new Map(regions(document).map((region) => [region.id, region.innerHTML]));

if (window.parent !== window) {
  const host = window.parent.document.body;
  const follow = () => {
    const isDark = host.hasAttribute("data-ds-dark-theme");
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  };
  new MutationObserver(follow).observe(host, { attributes: true });
  follow();
}

// A button that is replaced between the press and the release gets no click.
let pressed = false;
for (const name of ["pointerdown", "pointerup", "pointercancel", "blur"]) {
  window.addEventListener(name, () => {
    pressed = name === "pointerdown";
  });
}

/** Replace what changed, keeping the focus, open details and each graph's scroll position. */
function show(page) {
  for (const fresh of regions(page)) {
    if (shown.get(fresh.id) === fresh.innerHTML) continue;
    shown.set(fresh.id, fresh.innerHTML);
    const region = document.getElementById(fresh.id);
    const focused = region.contains(document.activeElement) && document.activeElement.id;
    const states = [...region.querySelectorAll("details[open], .graph")].map(
      ({ id, open, scrollLeft, scrollTop }) => ({ id, open, scrollLeft, scrollTop }),
    );
    region.replaceChildren(...fresh.childNodes);
    for (const state of states) Object.assign(document.getElementById(state.id) ?? {}, state);
    if (focused)
      (document.getElementById(focused) ?? successorOf(focused))?.focus({ preventScroll: true });
  }
}

/** Pause and Resume take each other's place. An answered approval hands the focus to nothing. */
function successorOf(id) {
  const [, action, rest] = /^(pause|halt|resume)(:.*)$/s.exec(id) ?? [];
  return action && document.getElementById((action === "resume" ? "pause" : "resume") + rest);
}

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset?.action) return;
  try {
    const response = await fetch(location.pathname, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...target.dataset }),
    });
    said.textContent = await response.text();
  } catch {
    said.textContent = "dsh did not answer, so this may not have happened.";
  }
});

let revision = document.body.dataset.revision;
let stale = false;
for (;;) {
  try {
    const url = new URL(location);
    url.searchParams.set("after", revision);
    const response = await fetch(url);
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    const page = new DOMParser().parseFromString(text, "text/html");
    if (!pressed) {
      show(page);
      revision = page.body.dataset.revision;
    }
    if (stale) said.textContent = "";
    stale = false;
    await sleep(CALM_MS);
  } catch (error) {
    said.textContent = `This page is out of date, and keeps trying: ${error.message}`;
    [stale, revision] = [true, ""];
    await sleep(RETRY_MS);
  }
}
