import { Temporal } from 'temporal-polyfill';
import { MINUTE } from './duration.ts';
import { ShelflifeError } from './error.ts';

/** The proper spelling of an IANA zone or a fixed offset. */
export function parseTimeZone(name: string): string {
  try {
    return Temporal.Instant.fromEpochMilliseconds(0).toZonedDateTimeISO(name.trim()).timeZoneId;
  } catch (cause) {
    throw new ShelflifeError('USAGE', `${JSON.stringify(name)} is not a time zone.`, {
      hint: 'Use an IANA name such as UTC or Asia/Shanghai, or an offset such as "+08:00".',
      cause,
    });
  }
}

export function inZone(time: number, timeZone: string): Temporal.ZonedDateTime {
  return Temporal.Instant.fromEpochMilliseconds(Math.floor(time)).toZonedDateTimeISO(timeZone);
}

// Zones change their offset on a whole minute, and a sweep reads its records in time order.
let last = { timeZone: 'UTC', minute: 0, offset: 0 };

/**
 * The offset of a wall-clock reading (given as if it were UTC). A reading that occurs twice, or not at all,
 * when the clocks change means its later instant, so that it is never early.
 */
export function offsetOfWallClock(wall: number, timeZone: string): number {
  if (timeZone === 'UTC') return 0;
  const minute = Math.floor(wall / MINUTE) * MINUTE;
  if (last.timeZone !== timeZone || last.minute !== minute) {
    const zoned = inZone(minute, 'UTC').toPlainDateTime().toZonedDateTime(timeZone, { disambiguation: 'later' });
    last = { timeZone, minute, offset: minute - zoned.epochMilliseconds };
  }
  return last.offset;
}

/** `2027-01-04 20:00:00 +08:00`, or `… UTC`. The host's zone is the default, as this is for people to read. */
export function formatTime(time: number, timeZone: string = Temporal.Now.timeZoneId()): string {
  if (!(Math.abs(time) <= 8.64e15)) return `${time} ms after 1970 UTC`;
  const zoned = inZone(time, timeZone);
  const wall = zoned.toPlainDateTime().toString({ smallestUnit: 'second' }).replace('T', ' ');
  return `${wall} ${zoned.offset === '+00:00' ? 'UTC' : zoned.offset}`;
}
