import { parse } from 'jsonc-parser';
import { checkKey, countLeaves, fromJson, nodeAt, toJson, toPath } from './nodes.js';
import { Refusal } from './refusal.js';
import { put, select } from './tree.js';

/** The share of `limits.write` that each `writeSizeLimit` allows: Google's targets are 1, 10, 30 and 60 seconds. */
const WRITE_SHARES = { tiny: 1 / 60, small: 1 / 6, medium: 1 / 2, large: 1, unlimited: Number.POSITIVE_INFINITY };

/** One database. Tests set its public fields, and reach its data directly with `get` and `set`. */
export class Database {
  /** How far the server's clock is ahead of the host's. A client learns of it when it connects. */
  clockOffset = 0;
  /** The text of the rules. Only `.indexOn` has an effect: as for the Admin SDK, access is not checked. */
  rules = '{ "rules": {} }';
  /** The most leaves in one write and in one answer, and the most children of a node that can be queried. */
  limits = { write: Number.POSITIVE_INFINITY, read: Number.POSITIVE_INFINITY, children: Number.POSITIVE_INFINITY };
  /** `sent` is what Google bills: bytes to clients. */
  traffic = { sent: 0, received: 0, reads: 0, writes: 0, connections: 0 };
  /**
   * Called, and awaited, before each request with `{ kind: 'read' | 'write', via: 'socket' | 'rest', path, data }`.
   * It may give a fault: 'permission_denied', 'unavailable', 'hang' (no answer), 'disconnect' (before the request
   * is carried out) or 'lose-reply' (after).
   */
  intercept = undefined;
  /** One function a connected client, which is told the paths of each write. */
  observers = new Set();
  /** The active listeners of all clients. */
  listeners = new Set();
  root = undefined;

  now() {
    return Date.now() + this.clockOffset;
  }

  get(path = '') {
    return toJson(nodeAt(this.root, toPath(path)), true);
  }

  set(path, json) {
    this.write([[toPath(path), json]], 'unlimited');
  }

  /** Refuses a `kind` of request, 'read' or 'write', or with none given both. */
  deny(kind) {
    this.intercept = (request) => ((kind ?? request.kind) === request.kind ? 'permission_denied' : undefined);
  }

  async admit(request) {
    this.traffic[`${request.kind}s`]++;
    const fault = await this.intercept?.(request);
    if (fault === 'permission_denied' || fault === 'unavailable') throw new Refusal(fault);
    return fault;
  }

  isIndexed(path, { i: index = '.priority' }) {
    if (index === '.key' || index === '.priority') return true;
    const below = (rules, key) => rules?.[key] ?? rules?.[Object.keys(rules).find((name) => name.startsWith('$'))];
    return [path.reduce(below, parse(this.rules).rules)?.['.indexOn']].flat().includes(index);
  }

  read(path, query) {
    let node = nodeAt(this.root, path);
    if (query) {
      if (!this.isIndexed(path, query)) {
        const rule = `".indexOn": "${query.i}", for path "/${path.join('/')}"`;
        throw new Refusal('no_index', `Index not defined, add ${rule}, to the rules`);
      }
      if (node?.size > this.limits.children) throw new Refusal('too_big');
      node = select(node, query);
    }
    if (Number.isFinite(this.limits.read) && countLeaves(node) > this.limits.read) throw new Refusal('too_big');
    return node;
  }

  /** Writes all of the `[path, json]` pairs, or none. */
  write(changes, sizeLimit = 'large') {
    const now = this.now();
    let size = 0;
    const nodes = changes.map(([path, json]) => {
      const above = path.slice(0, -1);
      const ranked = path.at(-1) === '.priority' && nodeAt(this.root, above);
      if (ranked instanceof Map) return [above, fromJson({ ...toJson(ranked), '.priority': json }, ranked, now)];
      path.forEach(checkKey);
      const before = nodeAt(this.root, path);
      const after = fromJson(json, before, now);
      if (Number.isFinite(this.limits.write)) size += Math.max(countLeaves(before), countLeaves(after));
      return [path, after];
    });
    if (size > Math.max(1, this.limits.write * WRITE_SHARES[sizeLimit])) throw new Refusal('write_too_big');
    for (const [path, node] of nodes) this.root = put(this.root, path, node);
    for (const observer of this.observers) observer(nodes.map(([path]) => path));
  }
}

/** The changes that an update of `path` makes. */
export const merged = (path, json) => Object.entries(json).map(([key, value]) => [[...path, ...toPath(key)], value]);
