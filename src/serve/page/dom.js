// Making and changing elements. Text only ever goes in as text.

const $ = (selector, within = document) => within.querySelector(selector);

const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function show(node, text) {
  setText(node, text);
  node.hidden = !text;
}

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}
