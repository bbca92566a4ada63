export const byId = (id) => document.getElementById(id);

/** `h('p.note', { title }, …children)`. A string only ever becomes a text node, so no name can turn into markup. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const isDrawing = ['svg', 'path', 'rect'].includes(tag);
  const element = document.createElementNS(`http://www.w3.org/${isDrawing ? '2000/svg' : '1999/xhtml'}`, tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat().filter(Boolean);

function patch(parent, wanted) {
  const existing = [...parent.childNodes];
  for (const extra of existing.slice(wanted.length)) extra.remove();
  wanted.forEach((node, index) => {
    const old = existing[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
}

/** Changes only what differs, so that the focus and a selected command outlive each refresh. */
export function show(parent, ...children) {
  patch(parent, [...h('div', ...children).childNodes]);
}
