import { leaseTimes } from './lease.ts';
import type { Tuning } from './store.ts';

/** What this process has removed by one policy. The heartbeat carries it to dashboards in other processes. */
export class Tally {
  readonly #period: number;
  #removed = 0;
  #worst = { lateness: 0, until: 0 };

  constructor(tuning: Tuning) {
    this.#period = leaseTimes(tuning).renew;
  }

  add(removed: number, latenesses: readonly number[]): void {
    this.#removed += removed;
    const now = performance.now();
    for (const lateness of latenesses) {
      if (now > this.#worst.until || lateness > this.#worst.lateness)
        this.#worst = { lateness, until: now + this.#period };
    }
  }

  read(): { removed: number; recentLateness: number | undefined } {
    const { lateness, until } = this.#worst;
    return { removed: this.#removed, recentLateness: performance.now() > until + this.#period ? undefined : lateness };
  }
}
