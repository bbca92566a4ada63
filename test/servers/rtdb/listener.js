import { childOf, hashOf, nodeAt, startsWith, toJson } from './nodes.js';
import { select } from './tree.js';

/** One client's listener on a path or a query. It is sent all that it covers once, and from then on what changes. */
export class Listener {
  #database;
  #path;
  #query;
  #push;
  #keys = new Set();

  constructor(database, path, query, push) {
    this.#database = database;
    this.#path = path;
    this.#query = query;
    this.#push = push;
  }

  /** A client that holds the right data already, by its hash, is not sent it again. */
  start(hash) {
    const node = this.#database.read(this.#path, this.#query);
    if (this.#query) this.#keys = new Set(node?.keys());
    if (!hash || hash !== hashOf(node)) this.#push('d', toJson(node));
  }

  written(paths) {
    const above = paths.some((path) => startsWith(this.#path, path));
    const below = paths.filter((path) => startsWith(path, this.#path)).map((path) => path.slice(this.#path.length));
    if (!above && below.length === 0) return;
    const whole = nodeAt(this.#database.root, this.#path);
    const node = this.#query ? select(whole, this.#query) : whole;
    const before = this.#keys;
    if (this.#query) this.#keys = new Set(node?.keys());
    if (above) return this.#push('d', toJson(node));

    const stays = ([key]) => !this.#query || (before.has(key) && this.#keys.has(key));
    const changes = [
      ...below.filter(stays).map((path) => [path.join('/'), toJson(nodeAt(node, path))]),
      ...[...before].filter((key) => !this.#keys.has(key)).map((key) => [key, null]),
      ...[...this.#keys].filter((key) => !before.has(key)).map((key) => [key, toJson(childOf(node, key))]),
    ];
    if (changes.length > 0) this.#push('m', Object.fromEntries(changes));
  }
}
