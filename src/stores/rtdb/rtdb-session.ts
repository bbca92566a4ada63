import { randomUUID } from 'node:crypto';
import type { App, AppOptions } from 'firebase-admin/app';
import type { Database, DataSnapshot, Query, Reference } from 'firebase-admin/database';
import type { ShelflifeError } from '../../policy/error.ts';
import { loadPackage } from '../load-package.ts';
import type { Handshake } from './rtdb-clock.ts';
import { translate, unreachable } from './rtdb-errors.ts';
import { transactByEtag } from './rtdb-etag.ts';
import { Inbox } from './rtdb-inbox.ts';
import { OWN, segmentsOf, TREACHEROUS } from './rtdb-keys.ts';
import { PATIENCE, type Rest } from './rtdb-rest.ts';

export const loadApp = (): typeof import('firebase-admin/app') => loadPackage('firebase-admin/app');
const loadDatabase = (): typeof import('firebase-admin/database') => loadPackage('firebase-admin/database');

/** Turns a reference into a query on it. */
export type Narrow = (reference: Reference) => Query;

/** A session with nothing to do ends after this long, so that it holds neither the process nor a connection. */
const IDLE = 30_000;
/** The SDK refuses a longer path, which other clients can write all the same. */
const LONGEST_PATH = 767;

/** The SDK files its transactions in plain objects, under the keys of their paths. */
const suitsSdk = (path: string): boolean =>
  Buffer.byteLength(path) <= LONGEST_PATH && !segmentsOf(path).some((key) => TREACHEROUS.test(key));

/**
 * One socket to the database, in an app of its own. The SDK would wait for ever, and send its queued writes whenever
 * it got through again. A session ends at the first break or silence instead: what is pending fails and is never
 * sent. And as it shares no cache with the application, neither sees a write of the other that has not happened.
 */
export class Session {
  readonly connected: Promise<Handshake>;
  readonly #label: string;
  readonly #rest: Rest;
  readonly #app: App;
  readonly #database: Database;
  readonly #inbox: Inbox;
  readonly #pending = new Set<(error: ShelflifeError) => void>();
  readonly #listeners = new Set<(error: ShelflifeError) => void>();
  readonly #silence = setTimeout(() => this.#check(), PATIENCE).unref();
  #lastUsed = Date.now();
  #end: ShelflifeError | undefined;

  constructor(url: URL, label: string, options: AppOptions, rest: Rest) {
    this.#rest = rest;
    this.#label = label;
    this.#app = loadApp().initializeApp({ ...options, databaseURL: url.href }, `shelflife-${randomUUID()}`);
    this.#database = loadDatabase().getDatabase(this.#app);
    this.#inbox = new Inbox(this.#database);
    this.connected = this.run('.info', (info) => {
      return new Promise<Handshake>((resolve) => {
        let handshake: Handshake | undefined;
        info.child('serverTimeOffset').on('value', (offset) => {
          const wall = Date.now();
          // The SDK read the wall clock a moment ago, when it may have shown one millisecond less.
          handshake = { time: wall + offset.val() - 1, elapsed: performance.now(), wall };
        });
        info.child('connected').on('value', (connected) => {
          if (handshake && connected.val()) resolve(handshake);
          else if (handshake) this.close(unreachable(label, 'the connection was lost'));
        });
      });
    });
  }

  /** False once it has ended, or has been idle for so long, in a frozen process, that its socket is likely dead. */
  isOpen(): boolean {
    if (this.#pending.size + this.#listeners.size === 0 && Date.now() - this.#lastUsed > IDLE) this.close();
    return !this.#end;
  }

  /** One request to the SDK, which fails when the session ends. */
  run<T>(path: string, request: (reference: Reference) => Promise<T>): Promise<T> {
    if (this.#end) return Promise.reject(this.#end);
    if (this.#pending.size === 0) this.#silence.refresh();
    return new Promise<T>((resolve, reject) => {
      this.#pending.add(reject);
      new Promise<T>((answer) => answer(request(this.#database.ref(path || undefined))))
        .finally(() => {
          this.#pending.delete(reject);
          this.#lastUsed = Date.now();
          if (!this.#end) this.#silence.refresh();
        })
        .then(resolve, (error) => reject(translate(this.#label, path, error)));
    });
  }

  /** Unlike `once`, `get` refuses a query that has no index, where `once` would download the whole node. */
  get(path: string, narrow: Narrow = (reference) => reference): Promise<DataSnapshot> {
    return this.run(path, async (reference) => {
      const query = narrow(reference);
      const { delivered } = this.#inbox;
      const snapshot = await query.get();
      if (this.#inbox.delivered !== delivered) return snapshot;
      // A listener's cache has answered, and a process that was frozen has yet to hear what changed. Reading a place
      // that holds nothing lets all of that in.
      await reference.root.child(`${OWN}/nothing`).get();
      return query.get();
    });
  }

  /** Writes all the values, by their paths from the root, or none. */
  update(values: Readonly<Record<string, unknown>>): Promise<void> {
    return this.run('', (root) => root.update(values));
  }

  /**
   * Atomically replaces a value with what `change` makes of it: `null` removes it, and `undefined` leaves it.
   * `change` may run more than once. Gives the value that was replaced, or `undefined` if it was left.
   */
  async transact(path: string, change: (current: unknown) => unknown): Promise<unknown> {
    let replaced: unknown;
    const attempt = (current: unknown): unknown => {
      const next = change(current);
      replaced = next === undefined ? undefined : current;
      // A cold cache shows null. Writing null over null has the server say what is really there.
      return next === undefined && current === null ? null : next;
    };
    while (suitsSdk(path)) {
      try {
        const { committed } = await this.run(path, (reference) => reference.transaction(attempt, undefined, false));
        return committed ? replaced : undefined;
      } catch (error) {
        const reason = ((error as Error).cause as Error | undefined)?.message;
        // The SDK miscalculates the hash of a number just under a power of two, and then no attempt can succeed.
        if (reason === 'maxretry') break;
        // "set": a plain write on this connection has overtaken it, and it has written nothing.
        if (reason !== 'set') throw error;
      }
    }
    return transactByEtag(this.#rest, this.#label, path, change);
  }

  /** Resolves after the first call of `changed`, with the function that stops the calls. `failed` stops them too. */
  async listen(
    path: string,
    narrow: Narrow,
    changed: (snapshot: DataSnapshot) => void,
    failed: (error: ShelflifeError) => void,
  ): Promise<() => void> {
    return this.run(path, (reference) => {
      return new Promise<() => void>((resolve, reject) => {
        const query = narrow(reference);
        let started = false;
        const fail = (error: Error): void => {
          if (this.#listeners.delete(fail)) (started ? failed : reject)(translate(this.#label, path, error));
        };
        const stop = (): void => {
          if (this.#listeners.delete(fail)) query.off('value', heard);
        };
        const heard = (snapshot: DataSnapshot): void => {
          if (!this.#listeners.has(fail)) return;
          started = true;
          changed(snapshot);
          resolve(stop);
        };
        this.#listeners.add(fail);
        query.on('value', heard, fail);
      });
    });
  }

  close(why = unreachable(this.#label, 'the connection was closed')): void {
    if (this.#end) return;
    this.#end = why;
    clearTimeout(this.#silence);
    for (const fail of [...this.#pending, ...this.#listeners]) fail(why);
    this.#pending.clear();
    // The application may have deleted every app already.
    new Promise((done) => done(loadApp().deleteApp(this.#app))).catch(() => undefined);
  }

  #check(): void {
    if (this.#pending.size > 0) this.close(unreachable(this.#label, 'it does not answer'));
    else if (this.isOpen()) this.#silence.refresh();
  }
}
