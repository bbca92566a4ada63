import { type Spelling, textBetween, textUpTo } from './iso-text.ts';
import type { FieldPolicy } from './policy.ts';
import { LEAST_MILLIS, LEAST_SECONDS, MOST_MILLIS, pushIdPrefix } from './time-format.ts';

/** Stored values, both ends included. ObjectIds are given as hex text. Only a range of dates can lack `min`. */
export interface Range {
  readonly min: Date | number | string | undefined;
  readonly max: Date | number | string;
}

/** The deadlines up to `cutoff`. Those before `from` have been seen to, and may be left out. */
export interface Span {
  readonly cutoff: number;
  readonly from?: number | undefined;
}

const hex = (seconds: number): string => Math.min(Math.max(seconds, 0), 0xffffffff).toString(16).padStart(8, '0');

/**
 * The ranges of the policy's field that hold the span's records. For dates, numbers and ObjectIds there is at most
 * one, and every value of the right type in it is expired. Text must also be read, with `readTime`: its ranges hold
 * live values and junk too. `spellings` narrows ISO text to those given, when the span has a start.
 */
export function rangesOf(policy: FieldPolicy, { cutoff, from }: Span, spellings: readonly Spelling[] = []): Range[] {
  const last = Math.min(Math.floor(cutoff), MOST_MILLIS - 1) - policy.keep;
  const first = from === undefined ? undefined : Math.floor(from) - policy.keep;
  switch (policy.format) {
    case 'date':
      return [{ min: first === undefined ? undefined : new Date(first), max: new Date(last) }];
    case 'millis':
      return last < LEAST_MILLIS ? [] : [{ min: Math.max(first ?? 0, LEAST_MILLIS), max: last }];
    case 'seconds':
      return last < LEAST_MILLIS ? [] : [{ min: Math.max((first ?? 0) / 1000, LEAST_SECONDS), max: last / 1000 }];
    case 'objectId': {
      const min = hex(Math.floor((first ?? 0) / 1000)).padEnd(24, '0');
      return last < 0 ? [] : [{ min, max: hex(Math.floor(last / 1000)).padEnd(24, 'f') }];
    }
    case 'pushId': {
      const min = pushIdPrefix(Math.max(first ?? 0, LEAST_MILLIS));
      return last < LEAST_MILLIS ? [] : [{ min, max: pushIdPrefix(last).padEnd(20, 'z') }];
    }
    case 'iso':
      if (first === undefined || spellings.length === 0) return [textUpTo(last)];
      return spellings.flatMap((spelling) => textBetween(first, last, spelling));
  }
}
