import type { Core } from '../../engine/core.ts';
import type { EventMap } from '../../engine/events.ts';
import { Ledger } from '../../engine/ledger.ts';
import { MINUTE } from '../../policy/duration.ts';
import { hostState } from './host-state.ts';
import { type Book, type Condition, record, type Sender } from './incident.ts';

/** The worker that should speak may be gone too, so after this long the others do. */
const SPEAK_ANYWAY = 15 * MINUTE;
const PROBE_KEY = 'alert-probe';

/**
 * The incident of a database that cannot be used, which the host keeps in its place. Workers on other hosts cannot
 * be asked, so they go by what they knew before: the one that had the first policy speaks, or all if none had.
 * So does a process that has never worked on the database, and cannot know of any other.
 */
export class Outage {
  readonly #core: Core;
  readonly #book: Book;
  #current: { condition: Condition; since: number } | undefined;
  #hasWorked = false;
  /** A worker gives up a lease only by writing so, and therefore keeps this through an outage. */
  #leads = false;
  #leaderless = false;

  constructor(core: Core) {
    this.#core = core;
    this.#book = { ledger: new Ledger(hostState()), key: core.store.label, now: Date.now };
  }

  noteState({ policy, state }: EventMap['state']): void {
    if (state === 'failed') return;
    this.#hasWorked = true;
    if (this.#isFirst(policy)) this.#leaderless = state === 'paused' || state === 'held';
  }

  noteLease(policy: string, held: boolean): void {
    if (this.#isFirst(policy)) this.#leads = held;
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
      !this.#hasWorked || this.#leads || this.#leaderless || performance.now() - current.since > SPEAK_ANYWAY;
    if (speaks) await record(this.#book, { failed: current.condition }, sender);
    return false;
  }

  #isFirst(policy: string): boolean {
    return policy === this.#core.policies()[0]?.name;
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
