import { MINUTE, SECOND } from '../../policy/duration.ts';

const FIRST_RATE = 500;
const LAST_RATE = 10_000;
const STAGE = 5 * MINUTE;

/** Google's rule for new traffic on a collection: 500 operations a second, and half as many again every 5 minutes. */
export class Ramp {
  /** When the operations so far will have been paid for. */
  #paidUntil = Number.NEGATIVE_INFINITY;
  /** For how long the ramp has held work back, and when it last did. A trickle does not warm a collection up. */
  #strained = 0;
  #lastStrained = Number.NEGATIVE_INFINITY;

  /** Operations a second. */
  get rate(): number {
    return Math.min(FIRST_RATE * 1.5 ** Math.floor(this.#strained / STAGE), LAST_RATE);
  }

  /** Books `count` operations, and gives the milliseconds to wait before them. A second's worth may go at once. */
  reserve(count: number, now: number = performance.now()): number {
    if (now - this.#lastStrained > STAGE) this.#strained = 0;
    const cost = (count / this.rate) * SECOND;
    this.#paidUntil = Math.max(this.#paidUntil, now - SECOND) + cost;
    if (this.#paidUntil <= now) return 0;
    this.#strained += cost;
    this.#lastStrained = now;
    return this.#paidUntil - now;
  }
}
