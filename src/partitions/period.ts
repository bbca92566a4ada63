import { Temporal } from 'temporal-polyfill';
import { DAY, HOUR, MINUTE, SECOND } from '../policy/duration.ts';
import { type NameParts, nameReader, writeName } from '../policy/partition-pattern.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
import { inZone } from '../policy/time-zone.ts';

/** The instants from `start` up to, but not including, `end`. */
export interface Period {
  readonly start: number;
  readonly end: number;
}

export interface Partition extends Period {
  /** The collection, table or path. */
  readonly name: string;
  /** When it may be dropped: `keep` after its end. */
  readonly deadline: number;
}

const FIRST_YEAR = 1970;

/** The first or last instant with this reading of the clock. If the clocks skipped it, the instant of the jump. */
function instantOf(wall: Temporal.PlainDateTime, zone: string, which: 'earlier' | 'later'): number {
  const zoned = wall.toZonedDateTime(zone, { disambiguation: which });
  if (zoned.toPlainDateTime().equals(wall)) return zoned.epochMilliseconds;
  const jump = wall.toZonedDateTime(zone, { disambiguation: 'earlier' }).getTimeZoneTransition('next');
  return (jump as Temporal.ZonedDateTime).epochMilliseconds - (which === 'later' ? 1 : 0);
}

/** Every instant at which the zone's clocks show this year, month, day or hour, also if they show it twice. */
function calendarPeriod({ yyyy = 0, MM, dd, HH }: NameParts, zone: string): Period | undefined {
  const [month, day, hour] = [MM ?? 1, dd ?? 1, HH ?? 0];
  const real = new Date(Date.UTC(yyyy, month - 1, day)).getUTCMonth() === month - 1;
  if (yyyy < FIRST_YEAR || !real || hour > 23) return undefined;
  const first = new Temporal.PlainDateTime(yyyy, month, day, hour);
  const length = HH !== undefined ? 'hours' : dd !== undefined ? 'days' : MM !== undefined ? 'months' : 'years';
  const last = first.add({ [length]: 1 }).subtract({ milliseconds: 1 });
  const period = { start: instantOf(first, zone, 'earlier'), end: instantOf(last, zone, 'later') + 1 };
  return period.start < period.end ? period : undefined;
}

const divisor = (a: number, b: number): number => (b === 0 ? a : divisor(b, a % b));

/**
 * A number may be the start of a bucket, whose length the name does not give. So it stands for the longest even part
 * of a day that can start then, in the zone or in UTC: midnight for a day, 06:00 for six hours, 06:15 for 15 minutes.
 */
function numberPeriod(start: number, zone: string): Period {
  const zoned = inZone(start, zone);
  const local = divisor(DAY, start + zoned.offsetNanoseconds / 1e6);
  const byClock = zoned.toPlainDateTime().add({ milliseconds: local - 1 });
  const dayEnd = zoned.startOfDay().equals(zoned) ? calendarPeriod(partsOf(zoned), zone)?.end : undefined;
  const ends = [start + divisor(DAY, start), start + local, instantOf(byClock, zone, 'later') + 1];
  return { start, end: Math.max(...ends, dayEnd ?? 0) };
}

/** Every zone's midnight falls on a quarter of an hour. */
const QUARTER = 15 * MINUTE;

/** A month, unless the times all start quarters or another even part of a year. The clocks may go back in it. */
function longestBucket(starts: readonly number[], timeZone: string): number {
  const months = [timeZone, 'UTC'].map((zone) => {
    const days = starts.map((start) => inZone(start, zone));
    const firsts = days.every((day) => day.day === 1 && day.startOfDay().equals(day));
    return firsts ? days.reduce((length, { month }) => divisor(length, month - 1), 12) : 1;
  });
  return Math.max(...months) * 31 * DAY + HOUR;
}

/** How long the buckets that start at these times, in order, may be. 0 unless that is a day or more. */
function bucketLength(starts: readonly number[], timeZone: string): number {
  const [first, ...later] = starts;
  if (first === undefined || starts.some((start) => start % QUARTER !== 0)) return 0;
  if (later.length === 0) {
    const startsDay = [timeZone, 'UTC'].some((zone) => inZone(first, zone).startOfDay().epochMilliseconds === first);
    return startsDay ? longestBucket(starts, timeZone) : DAY;
  }
  const gap = later.reduce((least, start, at) => Math.min(least, start - (starts[at] as number)), Infinity);
  if (gap <= DAY + HOUR) return gap < DAY - HOUR ? 0 : DAY;
  // Months and their halves differ in length, but none is twice as long as another.
  return Math.min(2 * gap, longestBucket(starts, timeZone));
}

/**
 * Numbers that lie days apart may name buckets that long. Each then lasts until the next, so that a month's records
 * do not go with those of its first day. `partitions` are all that there are, oldest first.
 */
export function asLongBuckets({ timeZone, keep }: PartitionPolicy, partitions: readonly Partition[]): Partition[] {
  const starts = partitions.map(({ start }) => start);
  const length = bucketLength(starts, timeZone);
  return partitions.map((partition, at) => {
    const end = Math.max(partition.end, Math.min(partition.start + length, starts[at + 1] ?? Infinity));
    return { ...partition, end, deadline: end + keep };
  });
}

const partsOf = ({ year, month, day }: Temporal.ZonedDateTime): NameParts => ({ yyyy: year, MM: month, dd: day });

const MOST_REMEMBERED = 20_000;
const readers = new WeakMap<PartitionPolicy, (name: string) => Partition | undefined>();

function readerOf({ pattern, timeZone, keep }: PartitionPolicy): (name: string) => Partition | undefined {
  const read = nameReader(pattern.text);
  // A worker reads the same names every second, and zone arithmetic is slow.
  const known = new Map<string, Partition>();
  return (name) => {
    const parts = known.has(name) ? undefined : read(name);
    if (!parts) return known.get(name);
    const number = parts.seconds === undefined ? parts.millis : parts.seconds * SECOND;
    const period = number === undefined ? calendarPeriod(parts, timeZone) : numberPeriod(number, timeZone);
    if (!period) return undefined;
    if (known.size >= MOST_REMEMBERED) known.clear();
    return known.set(name, { name, ...period, deadline: period.end + keep }).get(name);
  };
}

/** The partition with this name, if the whole name fits the policy's pattern and stands for a real period. */
export function partitionNamed(policy: PartitionPolicy, name: string): Partition | undefined {
  const reader = readers.get(policy) ?? readerOf(policy);
  readers.set(policy, reader);
  return reader(name);
}

/** The partition in which a record of this time belongs. A number pattern has one a day, named by its start. */
export function partitionAt(policy: PartitionPolicy, time: number): Partition | undefined {
  const zoned = inZone(time, policy.timeZone);
  const millis = zoned.startOfDay().epochMilliseconds;
  const parts = { ...partsOf(zoned), HH: zoned.hour, millis, seconds: millis / SECOND };
  return partitionNamed(policy, writeName(policy.pattern, parts));
}
