// A node is a leaf (text, number or boolean), a Map of nodes, or undefined. A path is an array of keys.
import { createHash } from 'node:crypto';
import { compareEntries } from './order.js';
import { Refusal, unimplemented } from './refusal.js';

/** Only a node with children can have a priority here. */
export const priorities = new WeakMap();

export const toPath = (text) => text.split('/').filter(Boolean);
export const childOf = (node, key) => (node instanceof Map ? node.get(key) : undefined);
export const nodeAt = (node, path) => path.reduce(childOf, node);
export const startsWith = (path, start) => start.length <= path.length && start.every((key, at) => key === path[at]);

export function checkKey(key) {
  if (key === '.priority' || key === '.value') throw unimplemented('a priority on a leaf');
  if (!/^[^.#$/[\]]+$/.test(key) || [...key].some((c) => c < ' ' || c === '\x7f') || Buffer.byteLength(key) > 768) {
    throw new Refusal('invalid', `Invalid key: ${JSON.stringify(key)}`);
  }
}

/** `before` is the node that the value replaces, which an increment adds to. */
export function fromJson(json, before, now) {
  if (typeof json !== 'object' || json === null) return json ?? undefined;
  const server = json['.sv'];
  if (server === 'timestamp') return now;
  if (typeof server?.increment === 'number') return (typeof before === 'number' ? before : 0) + server.increment;
  const node = new Map();
  const { '.priority': priority = null, ...children } = json;
  if (priority !== null) priorities.set(node, priority);
  for (const [key, value] of Object.entries(children)) {
    checkKey(key);
    const child = fromJson(value, childOf(before, key), now);
    if (child !== undefined) node.set(key, child);
  }
  return node.size > 0 ? node : undefined;
}

/** With `arrays`, as in REST, a node whose keys fill most of 0 to n becomes an array. */
export function toJson(node, arrays = false) {
  if (!(node instanceof Map)) return node ?? null;
  const entries = [...node].map(([key, child]) => [key, toJson(child, arrays)]);
  if (!arrays && priorities.has(node)) entries.push(['.priority', priorities.get(node)]);
  const dense = arrays && entries.every(([key]) => /^(0|[1-9]\d*)$/.test(key) && Number(key) < 2 * node.size);
  return dense ? Object.assign([], Object.fromEntries(entries)) : Object.fromEntries(entries);
}

export function countLeaves(node) {
  if (!(node instanceof Map)) return node === undefined ? 0 : 1;
  let count = 0;
  for (const child of node.values()) count += countLeaves(child);
  return count;
}

const sha1 = (text) => createHash('sha1').update(text).digest('base64');

function hashText(leaf) {
  if (typeof leaf !== 'number') return `${typeof leaf}:${leaf}`;
  const bits = Buffer.alloc(8);
  bits.writeDoubleBE(leaf);
  return `number:${bits.toString('hex')}`;
}

/** The hash that the SDK sends as the condition of a transaction. */
export function hashOf(node) {
  if (node === undefined) return '';
  if (node instanceof Map) {
    const entries = [...node].map(([key, child]) => ({ key, value: priorities.get(child) })).sort(compareEntries);
    const own = priorities.has(node) ? `priority:${hashText(priorities.get(node))}:` : '';
    return sha1(own + entries.map(({ key }) => `:${key}:${hashOf(node.get(key))}`).join(''));
  }
  return sha1(hashText(node));
}

/** Google does not say how an ETag is made, so it must not be mistaken for the SDK's hash. */
export const etagOf = (node) => (node === undefined ? 'null_etag' : sha1(`etag:${hashOf(node)}`));
