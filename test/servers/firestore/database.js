import { refusal } from './status.js';

const HISTORY_MICROS = 60e6;

const parentOf = (name) => name.slice(0, name.lastIndexOf('/'));

/** One database: its documents, its clock and its bill, and the controls that a test has over it. */
export class Database {
  /** Milliseconds by which this database's clock is ahead of the host's. */
  clockOffset = 0;
  /** Set it to the contents of a firestore.indexes.json: queries then need their indexes, and TTL policies show. */
  indexes = undefined;
  /** Refuses every write, as for a user with the viewer role. */
  readOnly = false;
  /** What Google would bill. */
  usage = { reads: 0, writes: 0, deletes: 0 };
  /** The method of each request so far. */
  calls = [];
  /** Each is called with the names of the documents that a commit has changed. */
  listeners = new Set();
  /** Each ends one Listen stream with an error. */
  streams = new Set();
  transactions = new Map();

  #collections = new Map();
  #history = [];
  #hooks = new Set();
  #last = { micros: 0, offset: 0 };

  constructor(name) {
    this.name = name;
    this.project = name.split('/')[1];
  }

  /** Gives the bill so far, and starts a new one. */
  takeUsage() {
    const { usage } = this;
    this.usage = { reads: 0, writes: 0, deletes: 0 };
    return usage;
  }

  /**
   * Awaits `hook(request)` before the next `times` calls of `method` (`'*'` for any) for which `when(request)` holds,
   * or with `after`, between the work and the reply. Gives the function that removes it.
   */
  intercept(method, hook, { times = 1, when = () => true, after = false } = {}) {
    const entry = { method, hook, times, when, after };
    this.#hooks.add(entry);
    return () => this.#hooks.delete(entry);
  }

  /** Has calls fail with a status such as `'UNAVAILABLE'`. With `after`, the work is done and the reply is lost. */
  fail(method, status, { message = 'Injected by a test.', ...options } = {}) {
    return this.intercept(method, () => Promise.reject(refusal(status, message)), options);
  }

  dropListeners(status = 'UNAVAILABLE') {
    for (const end of this.streams) end(refusal(status, 'Dropped by a test.'));
  }

  async runHooks(method, request, after) {
    for (const entry of [...this.#hooks]) {
      if (![method, '*'].includes(entry.method) || entry.after !== after) continue;
      if (entry.times <= 0 || !entry.when(request)) continue;
      entry.times--;
      await entry.hook(request);
    }
  }

  /** The time in microseconds. It never repeats, and goes back only when the offset is changed. */
  tick() {
    const floor = this.#last.offset === this.clockOffset ? this.#last.micros + 1 : 0;
    this.#last = { micros: Math.max((Date.now() + this.clockOffset) * 1000, floor), offset: this.clockOffset };
    return this.#last.micros;
  }

  get(name, readTime) {
    return this.#collectionAt(parentOf(name), readTime).get(name);
  }

  /** The full names of the collections, at any depth below `parent`, that hold a document. */
  collectionsUnder(parent) {
    return [...this.#collections].flatMap(([name, { size }]) => (size && name.startsWith(`${parent}/`) ? name : []));
  }

  *documentsUnder(parent, from, readTime) {
    for (const collection of this.#collections.keys()) {
      if (isSelected(collection, parent, from)) yield* this.#collectionAt(collection, readTime).values();
    }
  }

  /** Stores documents by name; `undefined` deletes. */
  apply(changes, time) {
    for (const [name, document] of changes) {
      const collection = this.#collections.get(parentOf(name)) ?? new Map();
      this.#collections.set(parentOf(name), collection);
      this.#history.push({ time, name, before: collection.get(name) });
      if (document) collection.set(name, document);
      else collection.delete(name);
    }
    if (this.#history[0]?.time < time - 2 * HISTORY_MICROS) {
      this.#history = this.#history.filter((change) => change.time >= time - HISTORY_MICROS);
    }
    for (const changed of this.listeners) changed([...changes.keys()]);
  }

  #collectionAt(collection, readTime) {
    const present = this.#collections.get(collection) ?? new Map();
    if (readTime === undefined) return present;
    if (readTime < this.tick() - HISTORY_MICROS) throw refusal('FAILED_PRECONDITION', "The 'read_time' is too old.");
    const past = new Map(present);
    for (const { time, name, before } of this.#history.toReversed()) {
      if (time <= readTime) break;
      if (parentOf(name) !== collection) continue;
      if (before) past.set(name, before);
      else past.delete(name);
    }
    return past;
  }
}

/** Whether a query reads this collection. With no id it reads all, as `recursiveDelete` does. */
export function isSelected(collection, parent, { collectionId, allDescendants }) {
  if (!collection.startsWith(`${parent}/`) || (collectionId && !collection.endsWith(`/${collectionId}`))) return false;
  return allDescendants || parentOf(collection) === parent;
}
