import { valueAt, valuesAlong } from './field-path.ts';
import type { FieldPolicy } from './policy.ts';
import { type Problem, readTime } from './time-format.ts';
import { matchesWhere } from './where.ts';

/** The time in a record's field, or why it holds none. */
export function timeOf(policy: FieldPolicy, record: unknown): number | Problem {
  if (!policy.arrays) return readTime(valueAt(record, policy.field), policy);
  let earliest: number | Problem = 'missing';
  for (const value of valuesAlong(record, policy.field).flat()) {
    const time = readTime(value, policy);
    if (typeof earliest !== 'number' || (typeof time === 'number' && time < earliest)) earliest = time;
  }
  return earliest;
}

/**
 * A record's deadline, or why it has none. This is the definition of expiry, with which each store's own
 * queries must agree. For `since: $key`, pass the record with its key as the field `$key`.
 */
export function deadlineOf(policy: FieldPolicy, record: unknown): number | Problem | 'excluded' {
  if (!matchesWhere(policy.where, record)) return 'excluded';
  const time = timeOf(policy, record);
  return typeof time === 'number' ? time + policy.keep : time;
}

export function isExpired(policy: FieldPolicy, record: unknown, cutoff: number): boolean {
  const deadline = deadlineOf(policy, record);
  return typeof deadline === 'number' && deadline <= cutoff;
}
