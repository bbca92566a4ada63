import { SECOND } from '../policy/duration.ts';
import type { Runtime } from './runtime.ts';

/** Deleting at the full rate is booked up to `until`. `at` is when that was written. */
interface Booking {
  readonly until: number;
  readonly at: number;
  /** The milliseconds that were booked for each record. */
  readonly each: number;
}

/** One policy's `rate`, kept in the database so that it holds for all workers and sweeps together. */
export class Rate {
  readonly #core: Runtime;
  readonly #key: string;
  readonly #perRecord: number;
  /** A step may run this many milliseconds ahead of the rate. Whatever more it takes, it waits for first. */
  readonly #credit: number;
  #booked = false;

  constructor(core: Runtime, policy: string, perSecond: number) {
    this.#core = core;
    this.#key = `rate:${policy}`;
    this.#perRecord = SECOND / perSecond;
    this.#credit = core.store.tuning.billed ? SECOND : 100;
  }

  /** The first step is small, so that a trickle is not kept waiting. In a backlog, fewer commits disturb the application less. */
  get step(): number {
    return Math.ceil(Math.max(this.#credit, this.#booked ? SECOND : 0) / this.#perRecord);
  }

  /** Books time for `records`, or gives it back if negative. Gives the milliseconds until the step may run. */
  async book(records: number): Promise<number> {
    this.#booked = true;
    let wait = 0;
    const each = this.#perRecord;
    const now = await this.#core.realClock.now();
    await this.#core.ledger.update<Booking>(this.#key, (booking = { until: now, at: now, each }) => {
      const setBack = booking.at - now > 10 * SECOND ? booking.at - now : 0;
      // What was booked at another rate is owed in records, or raising `1/h` would have no effect for an hour.
      wait = (Math.max(0, booking.until - setBack - now) * each) / booking.each;
      return { until: now + wait + records * each, at: now, each };
    });
    const prepaid = Math.max(0, (records - 1) * each - this.#credit);
    return Math.max(0, now + wait + prepaid - (await this.#core.realClock.now()));
  }
}
