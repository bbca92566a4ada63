import type { Status } from '../../engine/report.ts';
import { MINUTE, SECOND } from '../../policy/duration.ts';
import type { Monitored } from '../monitored.ts';

export const SLOT = 2 * SECOND;
const SLOTS = (5 * MINUTE) / SLOT;

interface Slot {
  removed: number;
  /** The sum of the lateness of the `timed` records among them. */
  lateness: number;
  timed: number;
  worst: number | null;
}

/** One value a slot, oldest first; `null` where nothing was removed. */
export interface Series {
  readonly perSecond: number[];
  readonly average: (number | null)[];
  readonly worst: (number | null)[];
}

const currentSlot = (): number => Math.floor(performance.now() / SLOT);

/**
 * The last five minutes of removals. This process's own come from its events, as they happen. Those of other workers
 * come from the totals in their heartbeats, spread over the time between two of them.
 */
export class Timeline {
  readonly #slots = new Map<string, Map<number, Slot>>();
  readonly #totals = new Map<string, { worker: string; seenAt: number; removed: number; slot: number }>();
  readonly #pulses = new Map<string, number>();
  readonly #first = currentSlot();

  constructor(shelf: Pick<Monitored, 'on'>) {
    shelf.on('removed', ({ policy, count, lateness }) => {
      const slot = this.#at(policy, currentSlot());
      slot.removed += count;
      slot.timed += lateness.length > 0 ? count : 0;
      for (const one of lateness) {
        slot.lateness += (one * count) / lateness.length;
        slot.worst = Math.max(slot.worst ?? 0, one);
      }
    });
    shelf.on('pulse', ({ policy }) => this.#pulses.set(policy, currentSlot()));
  }

  /** Takes in what other workers have removed since the status before. */
  follow({ policies, workers }: Status): void {
    const now = currentSlot();
    for (const { policy, worker, removed, recentLateness } of policies as (Status['policies'][0] & {
      removed?: number;
      recentLateness?: number;
    })[]) {
      const seenAt = workers.find(({ id }) => id === worker)?.seenAt;
      if (worker === undefined || seenAt === undefined || removed === undefined) continue;
      const before = this.#totals.get(policy);
      if (before?.worker === worker && before.seenAt === seenAt) continue;
      this.#totals.set(policy, { worker, seenAt, removed, slot: now });
      const isOurs = (this.#pulses.get(policy) ?? -Infinity) >= (before?.slot ?? now) - 1;
      if (before?.worker !== worker || removed <= before.removed || isOurs) continue;
      const span = Math.max(1, now - before.slot);
      for (let index = now - Math.min(span, SLOTS); index < now; index++) {
        const slot = this.#at(policy, index);
        slot.removed += (removed - before.removed) / span;
        slot.worst = recentLateness ?? slot.worst;
      }
    }
  }

  /** The sum of these policies, up to the last slot that is complete. */
  series(policies: readonly string[]): Series {
    const end = currentSlot();
    const series: Series = { perSecond: [], average: [], worst: [] };
    for (let index = Math.max(this.#first, end - SLOTS); index < end; index++) {
      const slots = policies.flatMap((policy) => this.#slots.get(policy)?.get(index) ?? []);
      const sum = (key: 'removed' | 'lateness' | 'timed'): number => slots.reduce((all, slot) => all + slot[key], 0);
      const worst = slots.flatMap((slot) => slot.worst ?? []);
      series.perSecond.push(Math.round((100 * sum('removed') * SECOND) / SLOT) / 100);
      series.average.push(sum('timed') > 0 ? Math.round(sum('lateness') / sum('timed')) : null);
      series.worst.push(worst.length > 0 ? Math.max(...worst) : null);
    }
    return series;
  }

  #at(policy: string, index: number): Slot {
    const slots = this.#slots.get(policy) ?? new Map<number, Slot>();
    const known = slots.get(index);
    if (known) return known;
    for (const old of slots.keys()) if (old < index - SLOTS) slots.delete(old);
    const slot: Slot = { removed: 0, lateness: 0, timed: 0, worst: null };
    this.#slots.set(policy, slots.set(index, slot));
    return slot;
  }
}
