import type { Tuning } from './store.ts';
import type { StepResult } from './sweeper.ts';

const WORRYING_LAG = 2000;
const LONGEST_REST = 2000;

/** Sizes one policy's steps by how long they take, and rests between them while the database is under strain. */
export class Throttle {
  readonly #tuning: Tuning;
  #size: number;
  #ceiling: number;
  #roundTrip = Number.POSITIVE_INFINITY;
  #lag = 0;
  #lagging = false;
  /** The rest after a step, as a multiple of the step's own time. */
  #strain = 0;

  constructor(tuning: Tuning) {
    this.#tuning = tuning;
    this.#size = tuning.firstStep;
    this.#ceiling = tuning.largestStep;
  }

  get size(): number {
    return Math.max(1, Math.round(this.#size));
  }

  /** A distant database is slow to answer however small the step, which is no reason to make steps smaller. */
  noteRoundTrip(ms: number): void {
    this.#roundTrip = Math.min(this.#roundTrip, ms);
  }

  noteLag(lag = 0): void {
    this.#lagging = lag > WORRYING_LAG && lag >= this.#lag;
    this.#lag = lag;
  }

  /** Learns from a step of `limit` records, and gives the milliseconds to rest before the next. */
  noteStep(limit: number, { removed, skipped = 0 }: StepResult, took: number): number {
    const target = this.#tuning.stepTime + (Number.isFinite(this.#roundTrip) ? 4 * this.#roundTrip : 0);
    // A step that found little says nothing about how long a full one takes.
    const handled = Math.min(removed + skipped, limit);
    if (handled >= limit / 2) {
      const fitting = (handled * target) / Math.max(took, 0.01);
      this.#ceiling = Math.min(this.#tuning.largestStep, this.#ceiling * 1.05);
      // Where even a small step is slow, as when commits wait for a distant replica, smaller ones would only do less.
      const least = Math.max(this.#size / 4, this.#tuning.firstStep / 2);
      this.#size = Math.min(Math.max(fitting, least), this.#size * 2, this.#ceiling);
    }
    const strained = this.#lagging || (took > 3 * target && removed > 0);
    this.#strain = strained ? Math.min(8, Math.max(0.5, this.#strain * 2)) : this.#strain > 0.2 ? this.#strain / 2 : 0;
    return Math.min(this.#strain * took, LONGEST_REST);
  }

  /** After a step was refused as too big. False if it cannot be smaller. */
  halve(limit: number): boolean {
    this.#ceiling = Math.max(1, Math.min(this.#ceiling, Math.floor(limit / 2)));
    this.#size = Math.min(this.#size, this.#ceiling);
    return limit > 1;
  }
}
