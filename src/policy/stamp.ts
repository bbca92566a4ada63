import { deadlineAfter } from './deadline.ts';
import { ShelflifeError } from './error.ts';
import type { FieldPolicy } from './policy.ts';
import { formatThatFits, isWritable, readTime, writeTime } from './time-format.ts';

/** What a write at `now` that lacks the policy's field gets in it: a start, a deadline, or nothing. */
export function stampFor(policy: FieldPolicy, now: number): Date | number | string | undefined {
  return policy.stamp ? ownStampFor(policy, now) : undefined;
}

/** The stamp of a record that is shelflife's own, whose field nobody else would ever set. */
export function ownStampFor(policy: FieldPolicy, now: number): Date | number | string | undefined {
  if (!isWritable(policy.format)) return undefined;
  if (policy.mode === 'since') return writeTime(now, policy.format);
  return policy.ttl && writeTime(deadlineAfter(now, policy.ttl, policy), policy.format);
}

/** Refuses a value for the policy's field that would never expire by mistake. Null and "never" markers are meant. */
export function checkWrittenTime(policy: FieldPolicy, value: unknown): void {
  for (const one of policy.arrays && Array.isArray(value) ? value : [value]) {
    const time = readTime(one, policy);
    if (typeof time === 'number' || time === 'missing' || time === 'null' || time === 'marker') continue;
    const fits = time === 'no-zone' ? 'text with no zone' : formatThatFits(one);
    throw new ShelflifeError(
      'USAGE',
      `"${policy.field}" must hold a time as ${policy.format}${fits ? `, not as ${fits}` : ''}: ` +
        `the policy "${policy.name}" would never expire this record.`,
      { hint: "Write it in that format, or change the policy's `format`." },
    );
  }
}
