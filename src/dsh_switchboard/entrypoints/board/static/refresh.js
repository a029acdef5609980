// Brings the page up to date in place. The selection, the focus, what was typed, open panels and
// whatever is under the pointer all stay where they are.
const ANCHORS = "button, a, input, select, textarea, summary, .row";
const scroller = document.getElementById("scroller");
const page = document.getElementById("page");

let pointer;
document.addEventListener("pointermove", ({ clientX, clientY }) => {
  pointer = [clientX, clientY];
});
document.addEventListener("pointerdown", ({ clientX, clientY }) => {
  pointer = [clientX, clientY];
});
document.documentElement.addEventListener("pointerleave", ({ pointerType }) => {
  if (pointerType === "mouse") pointer = undefined;
});

const isSame = (old, fresh) =>
  old.nodeName === fresh.nodeName && (old.id ?? "") === (fresh.id ?? "");

function copyAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && name !== "tabindex" && !fresh.hasAttribute(name))
      old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

/** A node that is kept is never moved if it holds the focus or the selection, which would end. */
function morph(old, fresh, isPinned) {
  let next = old.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    let match = next;
    if (wanted.id) match = [...old.children].find((each) => isSame(each, wanted));
    else while (match && !isSame(match, wanted)) match = match.id ? null : match.nextSibling;
    if (!match) {
      old.insertBefore(wanted, next);
      continue;
    }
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
    const [gone, after] = [next, next.nextSibling];
    gone.remove();
    next = after;
  }
}

/** A row that is going stays, disabled, for as long as the pointer is on it. */
function keepAsGhost(anchor, fresh) {
  const row = anchor.closest(".row[id]");
  const parent = row && !fresh.getElementById(row.id) && fresh.getElementById(row.parentNode.id);
  if (!parent) return;
  const ghost = row.cloneNode(true);
  ghost.classList.add("ghost");
  for (const button of ghost.querySelectorAll("button")) button.ariaDisabled = "true";
  let before = row.previousElementSibling;
  while (before && !fresh.getElementById(before.id)) before = before.previousElementSibling;
  (before ? fresh.getElementById(before.id) : parent.firstElementChild).after(ghost);
}

function keepInPlace(anchor, top) {
  const shift = () => anchor.getBoundingClientRect().top - top;
  page.style.paddingTop = page.style.paddingBottom = "";
  if (!anchor?.isConnected) return;
  scroller.scrollTop += shift();
  // Where the page cannot scroll that far, it is given room to.
  if (shift() <= -1) page.style.paddingTop = `${-shift()}px`;
  if (shift() >= 1) {
    const room = scroller.clientHeight + scroller.scrollTop + shift() - page.offsetHeight;
    page.style.paddingBottom = `${Math.ceil(room)}px`;
    scroller.scrollTop += shift();
  }
}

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
  // To the next row and not to its button, which a second Enter would press.
  const heir = row && !row.isConnected && neighbours.find((each) => each?.isConnected);
  if (heir) {
    heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }
  keepInPlace(anchor, top);
}
