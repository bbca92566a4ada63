import type { Core } from '../engine/core.ts';
import { HOUR } from '../policy/duration.ts';
import { timeOf } from '../policy/expiry.ts';
import { valueAt } from '../policy/field-path.ts';
import { readIso } from '../policy/iso-text.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import { formatThatFits, isWritable, readTime, writeTime } from '../policy/time-format.ts';
import { inZone } from '../policy/time-zone.ts';
import type { Inspector, Rewrite } from './inspector.ts';
import { matches } from './matches.ts';

// Outside these years a number is more likely a length of time, a counter or an id than a time.
const FIRST = Date.UTC(2001, 8, 10);
const LAST = Date.UTC(2100, 0, 1);
/** `2027010412` is an hour of 4 January 2027, and also a second of 2034. */
const SPELLS_A_DATE = /^20[0-4]\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])$/;

function onlyTimeOfText(text: string, zone: string | undefined): number | undefined {
  const zoned = readIso(text, undefined);
  if ('time' in zoned) return zoned.time;
  const local = readIso(text, zone);
  // A date alone may stand for the start of its day or for the end.
  if (!zone || !('time' in local) || local.spelling.length === 10) return undefined;
  const wall = inZone(local.time + local.spelling.offset, 'UTC').toPlainDateTime();
  const apart = local.time - wall.toZonedDateTime(zone, { disambiguation: 'earlier' }).epochMilliseconds;
  // The clocks changed, so this reading came twice or never.
  return apart >= HOUR / 4 ? undefined : local.time;
}

/** The time that a value means, if it can mean only one. */
export function onlyTimeOf(value: unknown, textZone: string | undefined): number | undefined {
  const plain = typeof value === 'string' && /^[1-9]\d{9}(\d{3}|\.\d+)?$/.test(value) ? Number(value) : value;
  if (typeof plain === 'string') return onlyTimeOfText(plain, textZone);
  const format = formatThatFits(plain);
  if (!format || !isWritable(format) || SPELLS_A_DATE.test(String(plain))) return undefined;
  const time = readTime(plain, { format }) as number;
  // Thirty days in milliseconds are also a second of 2052.
  if (format === 'seconds' && time % (HOUR * 1000) === 0) return undefined;
  return time >= FIRST && time < LAST ? time : undefined;
}

export interface Conversion {
  readonly rewrites: readonly Rewrite[];
  /** How many of them are expired as soon as they are converted. */
  readonly expired: number;
  /** Values that are no time in the policy's format, and cannot be converted for certain. */
  readonly unsure: number;
}

/** Page by page, what `apply --fix` would write for one policy. Read-only. */
export async function* conversions(core: Core, inspector: Inspector, policy: FieldPolicy): AsyncGenerator<Conversion> {
  const { format } = policy;
  if (!isWritable(format)) return;
  const onField = core.covering(policy.collection).filter(({ field }) => field === policy.field);
  const now = await core.clock.now();
  const fields = [policy.field, ...onField.flatMap(({ where }) => where.map(({ field }) => field))];
  for await (const page of inspector.misfits(policy, fields)) {
    const conversion = { rewrites: [] as Rewrite[], expired: 0, unsure: 0 };
    for (const record of page) {
      const reading = timeOf(policy, record.data);
      if (typeof reading === 'number' || ['missing', 'null', 'marker'].includes(reading)) continue;
      const stored = valueAt(record.data, policy.field);
      if (typeof stored === 'number' && stored <= 0) continue;
      const readers: FieldPolicy[] = [];
      for (const other of onField) if (await matches(inspector, other, record)) readers.push(other);
      // A record under several policies is the first one's to convert, and nobody's if one can read it as it is.
      if (readers[0] !== policy || readers.some((other) => typeof timeOf(other, record.data) === 'number')) continue;

      const time = onlyTimeOf(stored, policy.textZone);
      const value = time === undefined ? undefined : writeTime(time, format);
      const converted = readTime(value, policy);
      if (value === undefined || typeof converted !== 'number') conversion.unsure++;
      else {
        conversion.rewrites.push({ record, value });
        if (readers.some((other) => other.format === format && converted + other.keep <= now)) conversion.expired++;
      }
    }
    yield conversion;
  }
}
