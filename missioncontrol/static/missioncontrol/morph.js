// Brings the page into line with a newer copy of itself, touching only what differs, so that focus, selection,
// scroll positions, open details and typed text all stay.

const OWNED_BY_BROWSER = new Set(["open", "aria-invalid", "aria-busy"]);

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-keep") && !old.isEqualNode(fresh)) {
    copyAttributes(old, fresh);
    morphChildren(old, fresh);
  }
}

function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWNED_BY_BROWSER.has(name) || old.getAttribute(name) === value) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// Not `node.id`, which in a form may be a field of that name.
const keyOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
const isAdded = (node) => node.hasAttribute?.("data-added");

function morphChildren(parent, fresh) {
  const unused = Map.groupBy([...parent.childNodes].filter((node) => !isAdded(node)), keyOf);
  const pairs = [...fresh.childNodes].map((node) => [unused.get(keyOf(node))?.shift(), node]);
  const drafts = new Set();
  for (const node of [...unused.values()].flat()) {
    if (holdsDraft(node)) drafts.add(node);
    else node.remove();
  }
  for (const draft of drafts) draft.setAttribute("data-stale", "");
  let place = parent.firstChild;
  for (const [old, node] of pairs) {
    while (place && (isAdded(place) || drafts.has(place))) place = place.nextSibling;
    if (old && old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? node, place);
    if (old) morph(old, node);
  }
}

function holdsDraft(node) {
  const fields = node.querySelectorAll?.("textarea, input:not([type=hidden], [type=checkbox], [type=radio])") ?? [];
  return [...fields].some((field) => field.value.trim() && field.value !== field.defaultValue);
}
