import type { AppOptions } from 'firebase-admin/app';
import type { DataSnapshot } from 'firebase-admin/database';
import { ShelflifeError, toShelflifeError } from '../../policy/error.ts';
import { OWN } from './rtdb-keys.ts';
import { type Rest, restClient } from './rtdb-rest.ts';
import { type Handshake, type Narrow, Session } from './rtdb-session.ts';

/** The database tells its time only at a handshake. After this long, another is made for it. */
const HANDSHAKE_LIFE = 300_000;
/** How much faster than the database's clock the host's monotonic clock may run. */
const DRIFT = 50e-6;

/** What the parts of the store share. Paths are from the root, and every failure is a ShelflifeError. */
export class RtdbConnection {
  /** The database's address, with `?ns=` where the host does not name the database. */
  readonly url: URL;
  readonly label: string;
  readonly rest: Rest;
  readonly #options: AppOptions;
  readonly #turns = new Map<string, Promise<unknown>>();
  readonly #sessions = new Set<Session>();
  #session: Session | undefined;
  #opening: Promise<Session> | undefined;
  #handshake: Handshake | undefined;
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

  /** The time of the last handshake, carried on by the monotonic clock. It lags by that handshake's way here. */
  async now(): Promise<number> {
    if (!this.#handshake || !this.#isSound(this.#handshake)) {
      if (this.#session?.isOpen()) (await this.#open()).close();
      else await this.session();
    }
    const { time, elapsed } = this.#handshake as Handshake;
    return Math.floor(time + (performance.now() - elapsed) * (1 - DRIFT));
  }

  close(): void {
    this.#closed = true;
    for (const session of this.#sessions) session.close(this.#closedError());
  }

  /** The monotonic clock stands still while the host sleeps, which shows as a jump of the wall clock. */
  #isSound({ elapsed, wall }: Handshake): boolean {
    const age = performance.now() - elapsed;
    return !this.#closed && age < HANDSHAKE_LIFE && Math.abs(Date.now() - wall - age) < 100;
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
      session = new Session(this.url, this.label, this.#options);
      this.#sessions.add(session);
      this.#handshake = await session.connected;
      return session;
    } catch (error) {
      session?.close();
      throw toShelflifeError(error);
    }
  }
}
