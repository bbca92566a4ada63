import type { Clock } from '../engine/clock.ts';
import { parseDuration } from '../policy/duration.ts';
import { ShelflifeError } from '../policy/error.ts';

export interface ManualClock extends Clock {
  /** Moves the clock forward by a duration such as `'30d'`, or by milliseconds. */
  advance(by: string | number): void;
  set(to: Date | number | string): void;
}

function toTime(time: Date | number | string): number {
  const ms = new Date(time).getTime();
  if (Number.isNaN(ms)) throw new ShelflifeError('USAGE', `${time} is not a time.`, { hint: 'Pass a Date.' });
  return ms;
}

/**
 * A clock that moves only when told to. As the `clock` of `shelflife()` it stands in for the database's, so
 * guards hide, and sweeps and the worker really delete, by its time. Use it only on a database made for the test.
 *
 * @example
 * const clock = manualClock();
 * const shelf = shelflife({ store: 'sqlite::memory:', policies, clock });
 * clock.advance('30d');
 */
export function manualClock(start: Date | number | string = Date.now()): ManualClock {
  let time = toTime(start);
  const listeners = new Set<() => void>();
  const set: ManualClock['set'] = (to) => {
    time = toTime(to);
    for (const moved of [...listeners]) moved();
  };
  return {
    now: () => time,
    set,
    advance: (by) => set(time + (typeof by === 'number' ? by : parseDuration(by))),
    onMove(moved) {
      listeners.add(moved);
      return () => void listeners.delete(moved);
    },
  };
}
