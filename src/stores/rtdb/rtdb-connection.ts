import type { AppOptions } from 'firebase-admin/app';
import type { DataSnapshot } from 'firebase-admin/database';
import { ShelflifeError, toShelflifeError } from '../../policy/error.ts';
import { HandshakeClock } from './rtdb-clock.ts';
import { OWN } from './rtdb-keys.ts';
import { type Rest, restClient } from './rtdb-rest.ts';
import { type Narrow, Session } from './rtdb-session.ts';

/** What the parts of the store share. Paths are from the root, and every failure is a ShelflifeError. */
export class RtdbConnection {
  /** The database's address, with `?ns=` where the host does not name the database. */
  readonly url: URL;
  readonly label: string;
  readonly rest: Rest;
  readonly #options: AppOptions;
  readonly #clock = new HandshakeClock();
  readonly #turns = new Map<string, Promise<unknown>>();
  readonly #sessions = new Set<Session>();
  #session: Session | undefined;
  #opening: Promise<Session> | undefined;
  #closed = false;

  constructor(url: URL, options: AppOptions) {
    this.url = url;
    this.label = url.search ? url.href : url.origin;
    this.#options = options;
    this.rest = restClient(url, this.label, options);
  }

  /** The open session, or a new one. Hold on to it for requests that must not outlive one socket. */
  async session(): Promise<Session> {
    if (this.#session?.isOpen()) return this.#session;
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    this.#session = await this.#opening;
    return this.#session;
  }

  async get(path: string, narrow?: Narrow): Promise<DataSnapshot> {
    return (await this.session()).get(path, narrow);
  }

  /** See `Session.update`. */
  async update(values: Readonly<Record<string, unknown>>): Promise<void> {
    return (await this.session()).update(values);
  }

  /** See `Session.transact`. Those on one path take turns: the SDK shows each what the one before only means to write. */
  transact(path: string, change: (current: unknown) => unknown): Promise<unknown> {
    const session = this.session();
    const turn = Promise.allSettled([this.#turns.get(path), session]).then(async () =>
      (await session).transact(path, change),
    );
    this.#turns.set(path, turn);
    return turn.finally(() => this.#turns.get(path) === turn && this.#turns.delete(path));
  }

  async now(): Promise<number> {
    if (this.#closed) throw this.#closedError();
    const shake = async (): Promise<void> => (await this.#open()).close();
    if (!this.#clock.isSound()) await (this.#session?.isOpen() ? shake() : this.session());
    else if (this.#clock.wantsHandshake()) shake().catch(() => undefined);
    return this.#clock.now();
  }

  close(): void {
    this.#closed = true;
    for (const session of this.#sessions) session.close(this.#closedError());
  }

  #closedError(): ShelflifeError {
    return new ShelflifeError('CLOSED', `The store for ${this.label} is closed.`, { hint: 'Make a new one.' });
  }

  async #open(): Promise<Session> {
    // The SDK meets bad credentials or a wrong address by trying again for ever. REST says what is wrong.
    if (!this.#closed) await this.rest('GET', OWN, { query: { shallow: true }, asAdmin: true });
    if (this.#closed) throw this.#closedError();
    for (const old of this.#sessions) if (!old.isOpen()) this.#sessions.delete(old);
    let session: Session | undefined;
    try {
      session = new Session(this.url, this.label, this.#options, this.rest);
      this.#sessions.add(session);
      const asked = performance.now();
      this.#clock.note(await session.connected, asked);
      return session;
    } catch (error) {
      session?.close();
      throw toShelflifeError(error);
    }
  }
}
