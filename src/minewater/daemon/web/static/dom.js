// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit"];
const PROSE = ["p", "td", "small", "b"];
const NUMBERED = /(\b\d{4}-\d\d(?:-\d\d)?\b|\b[a-z]{1,10}-\d{1,5}|\d{1,5}[号#])/i;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if ((value ?? false) !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => [children].flat(Infinity).filter((child) => child || child === 0);

/** `h("p.note", {title}, "text", element)`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const names = present([classes, attributes.class]).join(" ");
  const children = PROSE.includes(tag) ? present(rest).map((child) => (typeof child === "string" ? kept(child) : child)) : rest;
  return fill(document.createElement(tag), { ...attributes, class: names || null }, children);
}

/** Text that breaks between words, but not within a date or a name such as "sump-12". */
export function kept(text) {
  const parts = text.split(NUMBERED);
  return parts.length > 1 ? h("bdi", parts.map((part, place) => (place % 2 ? h("bdi.unbroken", part) : part))) : text;
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const table = (headings, rows) =>
  h("table", h("thead", h("tr", headings.map((heading) => h("th", heading)))), h("tbody", rows));

/**
 * Makes `parent` hold `children`, keeping the nodes that it can, and with them focus and clicks.
 * A `data-key` ties a node to one thing, so that one alarm's button never turns into another's.
 */
export function show(parent, ...children) {
  const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const spare = new Map();
  for (const node of parent.childNodes) {
    if (!spare.get(keyOf(node))?.push(node)) spare.set(keyOf(node), [node]);
  }
  const nodes = present(children).map((child) => {
    const wanted = child instanceof Node ? child : document.createTextNode(child);
    const old = spare.get(keyOf(wanted))?.shift();
    return old ? update(old, wanted) : wanted;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  const focused = document.activeElement;
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

function update(old, wanted) {
  if (old instanceof Text) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = wanted[name];
  if (!("keep" in old.dataset)) show(old, [...wanted.childNodes]);
  return old;
}
