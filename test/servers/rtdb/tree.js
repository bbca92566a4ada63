// The stored data, with sorted indexes that make a query cost what it returns.
import { childOf, nodeAt, priorities, toPath } from './nodes.js';
import { compareEntries, position } from './order.js';

const indexes = new WeakMap();

function entryOf(index, key, child) {
  if (index === '.key') return { key, value: undefined };
  if (index === '.priority') return { key, value: priorities.get(child) };
  return { key, value: index === '.value' ? child : nodeAt(child, toPath(index)) };
}

function sorted(node, index) {
  const known = indexes.get(node) ?? new Map();
  indexes.set(node, known);
  if (!known.has(index)) {
    known.set(index, [...node].map(([key, child]) => entryOf(index, key, child)).sort(compareEntries));
  }
  return known.get(index);
}

/** Gives `node` with `value` at `path`. It changes Maps in place. */
export function put(node, [key, ...rest], value) {
  if (key === undefined) return value;
  if (!(node instanceof Map) && value === undefined) return node;
  const parent = node instanceof Map ? node : new Map();
  const known = indexes.get(parent) ?? [];
  if (parent.has(key)) {
    for (const [index, entries] of known) entries.splice(position(entries, entryOf(index, key, parent.get(key))), 1);
  }
  const child = put(childOf(parent, key), rest, value);
  if (child === undefined) {
    parent.delete(key);
  } else {
    parent.set(key, child);
    for (const [index, entries] of known) {
      const entry = entryOf(index, key, child);
      entries.splice(position(entries, entry), 0, entry);
    }
  }
  return parent.size > 0 ? parent : undefined;
}

/** The children that a query gives. It is in the SDK's wire form: index, start and end point and name, limit. */
export function select(node, { i: index = '.priority', sp, sn, sin = true, ep, en, ein = true, l: limit, vf }) {
  if (!(node instanceof Map)) return undefined;
  const entries = sorted(node, index);
  const bound = (point, name) => (index === '.key' ? { key: point } : { key: name, value: point ?? undefined });
  let from = sp === undefined ? 0 : position(entries, bound(sp, sn ?? '[MIN_NAME]'), !sin);
  let to = ep === undefined ? entries.length : position(entries, bound(ep, en ?? '[MAX_NAME]'), ein);
  if (limit !== undefined && vf === 'r') from = Math.max(from, to - limit);
  else if (limit !== undefined) to = Math.min(to, from + limit);
  return to > from ? new Map(entries.slice(from, to).map(({ key }) => [key, node.get(key)])) : undefined;
}
