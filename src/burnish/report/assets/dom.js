// Making elements. Strings become text nodes, so nothing of the user's is ever read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) {
    if (child) element.append(child);
  }
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const span = (classes, ...children) => html("span", { class: classes }, ...children);
const link = (href, ...children) => html("a", { href }, ...children);
const muted = (...children) => html("p", { class: "muted" }, ...children);
const badge = (topic) => html("span", { class: "badge", "data-topic": topic.name }, topic.label);
const bar = (share) => span("bar", html("i", { style: `width: ${100 * share}%` }));

/** Functions of one project often start alike, so a name that does not fit loses its start. */
const functionName = (name, classes = "") =>
  html("span", { class: `mono cut cut-start ${classes}`, title: name }, html("bdi", {}, name));

const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** Only certainty reads as 0% or 100%. */
function percent(share) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`;
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 2 });
const rough = (count) =>
  count >= 1e15 || (count > 0 && count < 0.01) ? count.toExponential(0) : COMPACT.format(count);
const whole = (count) => count.toLocaleString("en");
