import { type Lifetime, parseLifetime } from './duration.ts';
import { ShelflifeError } from './error.ts';
import { checkedOptions, READ_LATER, TEXT } from './options.ts';
import { inZone, parseTimeZone } from './time-zone.ts';

export const PERIODS = ['hour', 'day', 'month'] as const;
export type Period = (typeof PERIODS)[number];

export interface Rounding {
  /** Round the deadline up to the end of this period. */
  endOf?: Period | undefined;
  /** The zone of `endOf`. UTC by default, never the host's. */
  timeZone?: string | undefined;
}

function roundUp(time: number, endOf: Period, timeZone: string): number {
  const zoned = inZone(time, timeZone);
  if (endOf === 'hour') return zoned.round({ smallestUnit: 'hour', roundingMode: 'ceil' }).epochMilliseconds;
  const first = endOf === 'day' ? zoned.toPlainDate() : zoned.toPlainDate().with({ day: 1 });
  if (first.toZonedDateTime(timeZone).epochMilliseconds === time) return time;
  const end = first.add(endOf === 'day' ? { days: 1 } : { months: 1 }).toZonedDateTime(timeZone);
  // Where the clocks go back just after midnight, the old day returns once its first end has passed.
  return Math.max(time, end.epochMilliseconds);
}

/** The deadline of a record that is written at `now` with a lifetime. */
export function deadlineAfter(now: number, ttl: Lifetime, { endOf, timeZone = 'UTC' }: Rounding): number {
  const start = ttl.months === 0 ? now : inZone(now, timeZone).add({ months: ttl.months }).epochMilliseconds;
  return endOf ? roundUp(start + ttl.ms, endOf, timeZone) : start + ttl.ms;
}

export interface DeadlineOptions extends Rounding {
  /** When the lifetime starts. The host's now by default; `await shelf.now()` is the database's. */
  from?: Date | number | undefined;
}

/**
 * The deadline that shelflife would stamp, for writes that do not go through it.
 *
 * @example deadline('15d', { endOf: 'day', timeZone: 'Asia/Shanghai' })
 */
export function deadline(ttl: string, options: DeadlineOptions = {}): Date {
  const kinds = { from: READ_LATER, endOf: READ_LATER, timeZone: TEXT };
  const { from = Date.now(), endOf, timeZone = 'UTC' } = checkedOptions(options, kinds);
  if (endOf !== undefined && !PERIODS.includes(endOf)) {
    throw new ShelflifeError('USAGE', `endOf cannot be ${JSON.stringify(endOf)}.`, { hint: 'Use hour, day or month.' });
  }
  // Number(null) is 1970, which would give a deadline that has long passed.
  const start = from instanceof Date ? from.getTime() : from;
  if (!Number.isFinite(start)) throw new ShelflifeError('USAGE', '`from` is not a time.', { hint: 'Pass a Date.' });
  return new Date(deadlineAfter(start, parseLifetime(ttl), { endOf, timeZone: parseTimeZone(timeZone) }));
}
