import type { Document } from 'mongodb';
import { DAY, HOUR, MINUTE } from '../../../policy/duration.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { offsetOfWallClock } from '../../../policy/time-zone.ts';

// `readIso`, for the server. $dateFromString will not do: it takes other spellings, and rounds the other way.
const ISO = [
  String.raw`^([1-9]\d{3})-(0[1-9]|1[0-2])-(\d\d)`,
  String.raw`(?:[T ]([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,12}))?)?`,
  String.raw` ?(Z|z|UTC|GMT|(?:\+|(-))(\d\d)(?::?([0-5]\d))?)?)?\z`,
].join('');
const GROUPS = ['year', 'month', 'day', 'hour', 'minute', 'second', 'fraction', 'zone', 'west', 'hours', 'minutes'];

const text = (group: string): Document => ({ $arrayElemAt: ['$$match.captures', GROUPS.indexOf(group)] });
const number = (group: string): Document => ({ $toInt: { $ifNull: [text(group), 0] } });
const parts = (...groups: string[]): Document => Object.fromEntries(groups.map((group) => [group, number(group)]));

const picoseconds = { $substrBytes: [{ $concat: [{ $ifNull: [text('fraction'), ''] }, '0'.repeat(12)] }, 0, 12] };
const READING = {
  day: { $dateFromParts: parts('year', 'month', 'day') },
  sinceMidnight: {
    $add: [
      { $multiply: [number('hour'), HOUR] },
      { $multiply: [number('minute'), MINUTE] },
      { $multiply: [number('second'), 1000] },
      { $ceil: { $divide: [{ $toLong: picoseconds }, 1e9] } },
    ],
  },
  offset: { $add: [{ $multiply: [number('hours'), HOUR] }, { $multiply: [number('minutes'), MINUTE] }] },
};
const WALL = { $add: [{ $toLong: '$$day' }, '$$sinceMidnight'] };

const zoneOffsets = new WeakMap<FieldPolicy, { day: number; offset: unknown }>();

/** The offset of text with no zone. It need only be right near `time`: further off, no error changes the answer. */
function zoneOffset(policy: FieldPolicy, zone: string, time: number): unknown {
  const day = Math.floor(time / DAY) * DAY;
  const known = zoneOffsets.get(policy);
  if (known?.day === day) return known.offset;
  let [early, late] = [day - 2 * DAY, day + 3 * DAY];
  const [first, second] = [offsetOfWallClock(early, zone), offsetOfWallClock(late, zone)];
  while (first !== second && late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (offsetOfWallClock(middle, zone) === first) early = middle;
    else late = middle;
  }
  const offset = first === second ? first : { $cond: [{ $lt: [WALL, late] }, first, second] };
  zoneOffsets.set(policy, { day, offset });
  return offset;
}

/** An expression that is true where the policy's field holds ISO text, in any spelling, whose deadline has come. */
export function isoExpired(policy: FieldPolicy, now: number): Document {
  const last = now - policy.keep;
  const due = (offset: unknown): Document => ({ $lte: [{ $subtract: [WALL, offset] }, last] });
  const zoned = {
    $and: [{ $lte: ['$$offset', 14 * HOUR] }, due({ $multiply: ['$$offset', { $cond: [text('west'), -1, 1] }] })],
  };
  const bare = policy.textZone !== undefined && due(zoneOffset(policy, policy.textZone, last));
  const isRealDay = { $eq: [{ $month: '$$day' }, number('month')] };
  const expired = { $let: { vars: READING, in: { $and: [isRealDay, { $cond: [text('zone'), zoned, bare] }] } } };

  const value = `$${policy.field}`;
  const input = { $cond: [{ $eq: [{ $type: value }, 'string'] }, value, ''] };
  return {
    $let: { vars: { match: { $regexFind: { input, regex: ISO } } }, in: { $cond: ['$$match', expired, false] } },
  };
}
