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

/** The latest total that another worker has reported, and the pace at which it had grown. */
interface Heartbeat {
  readonly worker: string;
  readonly seenAt: number;
  readonly removed: number;
  readonly index: number;
  readonly span: number;
  readonly pace?: Slot;
}

/** One value a slot, oldest first; `null` where nothing was removed. */
export interface Series {
  readonly perSecond: number[];
  readonly average: (number | null)[];
  readonly worst: (number | null)[];
}

const currentIndex = (): number => Math.floor(performance.now() / SLOT);
const emptySlot = (): Slot => ({ removed: 0, lateness: 0, timed: 0, worst: null });

function add(into: Slot, { removed, lateness, timed, worst }: Slot): Slot {
  into.removed += removed;
  into.lateness += lateness;
  into.timed += timed;
  if (worst !== null) into.worst = Math.max(into.worst ?? 0, worst);
  return into;
}

/**
 * The last five minutes of removals. This process's own come from its events, as they happen. Those of other workers
 * come from the totals in their heartbeats, spread over the time between two of them.
 */
export class Timeline {
  readonly #slots = new Map<string, Map<number, Slot>>();
  readonly #heartbeats = new Map<string, Heartbeat>();
  /** When this process last held each policy's lease. */
  readonly #pulses = new Map<string, number>();
  readonly #first = currentIndex();

  constructor(shelf: Pick<Monitored, 'on'>) {
    shelf.on('removed', ({ policy, count, lateness }) => {
      const weight = count / lateness.length;
      const slot = this.#at(policy, currentIndex());
      slot.removed += count;
      for (const one of lateness) add(slot, { removed: 0, lateness: one * weight, timed: weight, worst: one });
    });
    shelf.on('pulse', ({ policy }) => this.#pulses.set(policy, currentIndex()));
  }

  /** Takes in what other workers have removed since the status before. */
  follow({ policies, workers }: Status): void {
    const index = currentIndex();
    for (const { policy, worker, removed, recentLateness } of policies) {
      const seenAt = workers.find(({ id }) => id === worker)?.seenAt;
      const before = this.#heartbeats.get(policy);
      if (worker === undefined || seenAt === undefined || removed === undefined) continue;
      if (before?.worker === worker && (before.seenAt === seenAt || before.index === index)) continue;

      const span = index - (before?.index ?? index);
      const isOurs = (this.#pulses.get(policy) ?? -Infinity) >= index - span - 1;
      const grown = before?.worker === worker && !isOurs ? removed - before.removed : 0;
      const pace = grown > 0 ? { ...emptySlot(), removed: grown / span, worst: recentLateness ?? null } : undefined;
      this.#heartbeats.set(policy, { worker, seenAt, removed, index, span, pace });
      for (let past = Math.min(span, SLOTS); pace && past > 0; past--) add(this.#at(policy, index - past), pace);
    }
  }

  /** The sum of these policies in the last `length` slots that are complete. */
  series(policies: readonly string[], length: number = SLOTS): Series {
    const end = currentIndex();
    const series: Series = { perSecond: [], average: [], worst: [] };
    for (let index = Math.max(this.#first, end - length); index < end; index++) {
      const sum = policies.flatMap((policy) => this.#read(policy, index)).reduce(add, emptySlot());
      series.perSecond.push(Math.round((100 * sum.removed * SECOND) / SLOT) / 100);
      series.average.push(sum.timed > 0 ? Math.round(sum.lateness / sum.timed) : null);
      series.worst.push(sum.worst);
    }
    return series;
  }

  /** Until the next heartbeat is due, the last pace stands in for it, or the line would always end at zero. */
  #read(policy: string, index: number): Slot[] {
    const last = this.#heartbeats.get(policy);
    const isAwaited = last && index >= last.index && index <= last.index + last.span;
    return [this.#slots.get(policy)?.get(index), isAwaited ? last.pace : undefined].filter(
      (slot) => slot !== undefined,
    );
  }

  #at(policy: string, index: number): Slot {
    const slots = this.#slots.get(policy) ?? new Map<number, Slot>();
    const known = slots.get(index);
    if (known) return known;
    for (const old of slots.keys()) if (old < index - SLOTS) slots.delete(old);
    const slot = emptySlot();
    this.#slots.set(policy, slots.set(index, slot));
    return slot;
  }
}
