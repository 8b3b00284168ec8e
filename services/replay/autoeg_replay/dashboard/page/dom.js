// Elements are built, never parsed, so a user's text stays text.

export const find = (selector) => document.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves equal content alone, which keeps a selection, a focus or an open menu. */
export function show(element, ...children) {
  const fresh = fill(element.cloneNode(), {}, children);
  if (!fresh.isEqualNode(element)) element.replaceChildren(...fresh.childNodes);
}

const painters = new WeakMap();
const resizes = new ResizeObserver((entries) => entries.forEach(({ target }) => repaint(target)));

function repaint(element) {
  const { clientWidth, clientHeight } = element;
  element.replaceChildren(...(clientWidth ? painters.get(element)(clientWidth, clientHeight) : []));
}

/** Fills `element` with what `painter(width, height)` returns, now and whenever its size changes. */
export function paint(element, painter) {
  if (!painters.has(element)) resizes.observe(element);
  painters.set(element, painter);
  repaint(element);
}

export const paintEmpty = (element, text) => paint(element, () => [html("p", { class: "empty" }, text)]);
