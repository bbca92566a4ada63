import { deadlineAfter } from '../policy/deadline.ts';
import { type Lifetime, parseLifetime } from '../policy/duration.ts';
import { ShelflifeError } from '../policy/error.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import { ownStampFor } from '../policy/stamp.ts';
import { LEAST_MILLIS, MOST_MILLIS, type WritableFormat, writeTime } from '../policy/time-format.ts';

/** When a record expires. With neither, its policy decides. */
export interface Expiry {
  /** From now, by the database's clock: `90s`, `15m`, `7d`. The policy's `endOf` rounds it up. */
  ttl?: string | undefined;
  /** At exactly this time: a Date, or milliseconds since 1970. */
  at?: Date | number | undefined;
}

/** Gives what the policy's field must hold for a write at `now`. */
export type Stamper = (policy: FieldPolicy, now: number) => unknown;

// Most callers give the same lifetime every time.
let last = { text: '0s', lifetime: parseLifetime('0s') };

function lifetimeOf(text: string): Lifetime {
  if (text !== last.text) last = { text, lifetime: parseLifetime(text) };
  return last.lifetime;
}

/** Under a `since` policy, a deadline is stored as the start that leads to it. */
function timeFor(policy: FieldPolicy, deadline: number): unknown {
  const time = deadline - policy.keep;
  if (time >= LEAST_MILLIS && time < MOST_MILLIS) return writeTime(time, policy.format as WritableFormat);
  throw new ShelflifeError('USAGE', 'This deadline is not a time between 1973 and the year 5000.', {
    hint: 'Pass a valid Date, or milliseconds since 1970, not seconds. To keep a record for good, use persist().',
  });
}

export function stamperOf({ ttl, at }: Expiry): Stamper {
  if (ttl !== undefined && at !== undefined) {
    throw new ShelflifeError('USAGE', 'A record has `ttl` or `at`, not both.', { hint: 'Remove one.' });
  }
  if (at !== undefined) {
    const deadline = at instanceof Date || typeof at === 'number' ? Math.ceil(Number(at)) : Number.NaN;
    return (policy) => timeFor(policy, deadline);
  }
  if (ttl === undefined) return ownStampFor;
  const lifetime = lifetimeOf(ttl);
  return (policy, now) => timeFor(policy, deadlineAfter(now, lifetime, policy));
}
