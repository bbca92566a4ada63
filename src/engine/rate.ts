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
  /** The largest step that keeps the flow even. */
  readonly step: number;

  constructor(core: Runtime, policy: string, perSecond: number) {
    this.#core = core;
    this.#key = `rate:${policy}`;
    this.#perRecord = SECOND / perSecond;
    this.step = Math.ceil(perSecond * (core.store.tuning.billed ? 1 : 0.1));
  }

  /** Books time for `records`, or gives it back if negative. Gives the milliseconds until the booked time starts. */
  async book(records: number): Promise<number> {
    let wait = 0;
    const each = this.#perRecord;
    const now = await this.#core.realClock.now();
    await this.#core.ledger.update<Booking>(this.#key, (booking = { until: now, at: now, each }) => {
      const setBack = booking.at - now > 10 * SECOND ? booking.at - now : 0;
      // What was booked at another rate is owed in records, or raising `1/h` would have no effect for an hour.
      wait = (Math.max(0, booking.until - setBack - now) * each) / booking.each;
      return { until: now + wait + records * each, at: now, each };
    });
    return Math.max(0, now + wait - (await this.#core.realClock.now()));
  }
}
