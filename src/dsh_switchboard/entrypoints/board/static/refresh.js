// Brings the board up to date in place. The selection, the focus, what was typed, open panels and
// whatever is under the pointer all stay where they are.

// An anchor is the element under the pointer, which must not move. It can be any of these.
const ANCHORS = "button, a, input, select, textarea, summary, .row";
const SECOND_TAP_MS = 600;
const scroller = document.getElementById("scroller");
const page = document.getElementById("page");

let pointer;
document.addEventListener("pointermove", ({ clientX, clientY }) => {
  pointer = [clientX, clientY];
});
let lifting;
document.addEventListener("pointerdown", ({ clientX, clientY }) => {
  clearTimeout(lifting);
  pointer = [clientX, clientY];
});
// A finger points at nothing once it is lifted, but may be about to tap again.
for (const type of ["pointerup", "pointercancel"]) {
  document.addEventListener(type, ({ pointerType }) => {
    if (pointerType === "mouse") return;
    lifting = setTimeout(() => {
      pointer = undefined;
    }, SECOND_TAP_MS);
  });
}
document.documentElement.addEventListener("pointerleave", ({ pointerType }) => {
  if (pointerType === "mouse") pointer = undefined;
});

const isSame = (old, fresh) =>
  old.nodeName === fresh.nodeName && (old.id ?? "") === (fresh.id ?? "");

/** Make an element's attributes match, except for those that the person's own use has set. */
function copyAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && name !== "tabindex" && !fresh.hasAttribute(name))
      old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

/** Find the child of `old` to reuse for `wanted`: by its id, or else among the nodes from `next`. */
function findMatch(old, next, wanted) {
  if (wanted.id) return [...old.children].find((each) => isSame(each, wanted));
  for (let node = next; node; node = node.nextSibling) {
    if (isSame(node, wanted)) return node;
    if (node.id) break; // What follows a node with an id belongs to another part of the page.
  }
  return undefined;
}

/**
 * Change the children of `old` to match those of `fresh`, reusing nodes where possible.
 * A pinned node, one with the focus or the selection, is never moved, since it would lose them.
 */
function morph(old, fresh, isPinned) {
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const match = findMatch(old, next, wanted);
    if (!match) {
      old.insertBefore(wanted, next);
      continue;
    }
    // The nodes ahead of the match move to the end, where they are matched later or removed.
    const passed = [];
    for (let node = next; node && node !== match; node = node.nextSibling) passed.push(node);
    old.append(...passed.filter((node) => !isPinned(node)));
    if (passed.some(isPinned)) old.insertBefore(match, passed.find(isPinned));
    next = match.nextSibling;
    if (match.nodeType === Node.ELEMENT_NODE) {
      copyAttributes(match, wanted);
      morph(match, wanted, isPinned);
    } else if (match.data !== wanted.data && !isPinned(match)) match.data = wanted.data;
  }
  while (next) {
    const after = next.nextSibling;
    next.remove();
    next = after;
  }
}

/** Add a disabled copy of the row under the pointer to `fresh`, if that row is about to go. */
function keepAsGhost(anchor, fresh) {
  const row = anchor.closest(".row[id]");
  if (!row || fresh.getElementById(row.id)) return;
  const parent = fresh.getElementById(row.parentNode.id);
  if (!parent) return;
  const ghost = row.cloneNode(true);
  ghost.classList.add("ghost");
  for (const button of ghost.querySelectorAll("button")) button.ariaDisabled = "true";
  let before = row.previousElementSibling;
  while (before && !fresh.getElementById(before.id)) before = before.previousElementSibling;
  (before ? fresh.getElementById(before.id) : parent.firstElementChild).after(ghost);
}

/** Scroll so that the anchor is at the height `top` on the screen again. */
function keepInPlace(anchor, top) {
  const shift = () => anchor.getBoundingClientRect().top - top;
  page.style.paddingTop = page.style.paddingBottom = "";
  if (!anchor?.isConnected) return;
  scroller.scrollTop += shift();
  // If the page cannot scroll that far, padding makes up the difference.
  if (shift() <= -1) page.style.paddingTop = `${-shift()}px`;
  if (shift() >= 1) {
    const room = scroller.clientHeight + scroller.scrollTop + shift() - page.offsetHeight;
    page.style.paddingBottom = `${Math.ceil(room)}px`;
    scroller.scrollTop += shift();
  }
}

/** Update the page to match `fresh`, a newly fetched document. */
export function show(fresh) {
  const hovered = pointer && document.elementFromPoint(...pointer)?.closest(ANCHORS);
  const anchor = hovered?.closest("main") ? hovered : undefined;
  const top = anchor?.getBoundingClientRect().top;
  const selection = getSelection();
  const isSelected = (node) => !selection.isCollapsed && selection.containsNode(node, true);
  const isPinned = (node) => node.contains(document.activeElement) || isSelected(node);
  if (anchor) keepAsGhost(anchor, fresh);
  const row = document.activeElement.closest(".row");
  const neighbours = [row?.nextElementSibling, row?.parentElement];
  morph(page, fresh.getElementById("page"), isPinned);
  // If the row with the focus has gone, the next row gets the focus. Its button does not, since a
  // second Enter would then press it.
  const isRowGone = row && !row.isConnected;
  const heir = isRowGone ? neighbours.find((each) => each?.isConnected) : undefined;
  if (heir) {
    heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }
  keepInPlace(anchor, top);
}
