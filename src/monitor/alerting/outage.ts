import type { Core } from '../../engine/core.ts';
import { Ledger } from '../../engine/ledger.ts';
import { MINUTE } from '../../policy/duration.ts';
import { hostState } from './host-state.ts';
import { type Book, type Condition, record, type Sender } from './incident.ts';

/** A lease runs out in an outage, so having held it this shortly before counts. */
const LEASE_MEMORY = 2 * MINUTE;
/** The worker that should speak may be gone too, so after this long the others do. */
const SPEAK_ANYWAY = 15 * MINUTE;
const PROBE_KEY = 'alert-probe';

/**
 * The incident of a database that cannot be used, which the host keeps in its place. Workers on other hosts cannot
 * be asked, so they go by what they knew before: the one that had the first policy speaks. So does a process that
 * has never worked on the database, and cannot know of any other.
 */
export class Outage {
  readonly #core: Core;
  readonly #book: Book;
  #current: { condition: Condition; since: number } | undefined;
  #hasWorked = false;
  #ledUntil = Number.NEGATIVE_INFINITY;

  constructor(core: Core) {
    this.#core = core;
    this.#book = { ledger: new Ledger(hostState()), key: core.store.label, now: Date.now };
  }

  noteWork(): void {
    this.#hasWorked = true;
  }

  noteLease(policy: string, held: boolean): void {
    if (policy !== this.#core.policies()[0]?.name) return;
    this.#ledUntil = held ? Number.POSITIVE_INFINITY : performance.now();
  }

  /** Takes a failure as a sign of an outage, for `update` to confirm. */
  suspect(condition: Condition): void {
    this.#current ??= { condition, since: performance.now() };
  }

  /** `contact` says whether the database has just answered, if it was asked. Gives false while there is more to do. */
  async update(contact: boolean | undefined, sender: Sender): Promise<boolean> {
    const current = this.#current;
    const isUp = current && contact !== false ? await this.#canWrite() : contact;
    if (isUp) this.#current = undefined;
    if (isUp || !current) return record(this.#book, isUp ? { failed: null } : {}, sender);

    const speaks =
      !this.#hasWorked ||
      this.#ledUntil > current.since - LEASE_MEMORY ||
      performance.now() - current.since > SPEAK_ANYWAY;
    if (speaks) await record(this.#book, { failed: current.condition }, sender);
    return false;
  }

  /** A database with a full disk, or a user who has lost a role, still answers reads. */
  async #canWrite(): Promise<boolean> {
    const { ledger } = this.#core;
    try {
      await ledger.overwrite(PROBE_KEY, true);
      await ledger.overwrite(PROBE_KEY, undefined);
      return true;
    } catch {
      return false;
    }
  }
}
