import { ShelflifeError } from '../policy/error.ts';
import { valueAt } from '../policy/field-path.ts';
import { isGroup } from '../policy/options.ts';
import type { PartitionPolicy } from '../policy/policy.ts';
import { isWritable, MOST_MILLIS, readTime, writeTime } from '../policy/time-format.ts';
import type { Fields } from './partition-store.ts';
import { timeOfId } from './record-id.ts';

export const usage = (message: string, hint: string): ShelflifeError => new ShelflifeError('USAGE', message, { hint });

/** A time that the caller gave, in whole milliseconds. */
export function givenTime(name: string, value: unknown): number {
  const time = value instanceof Date || typeof value === 'number' ? Math.ceil(Number(value)) : Number.NaN;
  if (Number.isNaN(time)) throw usage(`\`${name}\` is not a time.`, 'Pass a Date, or milliseconds since 1970.');
  return time;
}

/** Refuses what is no record, and names that one of the stores would read as a path, an operator or its own id. */
function checkFields(fields: unknown): Fields {
  if (!isGroup(fields)) {
    throw usage('A record must be an object.', 'Wrap the value, as in { value }.');
  }
  const bad = Object.keys(fields).find((name) => /^(\$|_id$|$)|[./]/.test(name));
  if (bad === undefined) return fields;
  throw usage(
    `A record cannot have the field ${JSON.stringify(bad)}.`,
    'shelflife makes the id. A name is not empty, does not start with "$", and holds no "." or "/".',
  );
}

function withValue(fields: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  return { ...(fields as Fields), [key]: withValue((fields as Fields | undefined)?.[key], rest, value) };
}

/** A new record's time, and the record with its `since` field filled in. `start` is the time if it holds none. */
export function timed(policy: PartitionPolicy, record: unknown, start: number): { time: number; data: Fields } {
  const { since, format } = policy;
  let data = checkFields(record);
  let time: ReturnType<typeof readTime> = start;
  if (since !== undefined && isWritable(format) && start >= 0 && start < MOST_MILLIS) {
    if (valueAt(data, since) === undefined)
      data = withValue(data, since.split('.'), writeTime(start, format)) as Fields;
    time = readTime(valueAt(data, since), policy);
    if (typeof time !== 'number') {
      throw usage(
        `"${since}" must hold a time as ${format}.`,
        "Write it in that format, or change the policy's `format`.",
      );
    }
  }
  if (time >= 0 && time < MOST_MILLIS) return { time, data };
  throw usage("A record's time must be between the years 1970 and 5000.", 'Check its unit.');
}

/** Refuses an update that would change the record's time, on which its partition and its id depend. */
export function checkUpdate(policy: PartitionPolicy, id: string, update: unknown): Fields {
  const fields = checkFields(update);
  const { since } = policy;
  if (since === undefined || !Object.hasOwn(fields, since.split('.')[0] as string)) return fields;
  if (readTime(valueAt(fields, since), policy) === timeOfId(id)) return fields;
  throw usage(
    `"${since}" cannot change, as it decides the record's partition.`,
    'Insert a new record and delete this one.',
  );
}
