import type { FieldPolicy } from './policy.ts';
import { checkWrittenTime, stampFor } from './stamp.ts';
import { readTime } from './time-format.ts';

type Stamp = ReturnType<typeof stampFor>;

/** Whether the record that is being written matches a policy's `where`. */
type Matches = (policy: FieldPolicy) => boolean;

/** What a write at one moment may put in a time field, and gets if it puts nothing, by all the policies that read it. */
export class StampedField {
  readonly name: string;
  readonly path: readonly string[];
  readonly policies: readonly FieldPolicy[];
  readonly #now: number;
  /** Rounding a deadline in a time zone is too slow to do again for each record of a batch. */
  readonly #stamps = new Map<FieldPolicy, Stamp>();

  /** Of the policies that cover a record, those on other fields are left out. */
  constructor(name: string, policies: readonly FieldPolicy[], now: number) {
    this.name = name;
    this.path = name.split('.');
    this.policies = policies.filter(({ field }) => field === name);
    this.#now = now;
  }

  static allOf(policies: readonly FieldPolicy[], now: number): StampedField[] {
    return [...new Set(policies.map(({ field }) => field))].map((name) => new StampedField(name, policies, now));
  }

  /** Refuses a value that no policy can read. A whole record that `where` spares may hold anything: pass `matches`. */
  check(valueFor: (policy: FieldPolicy) => unknown, matches?: Matches): void {
    let refusal: unknown;
    for (const policy of this.policies) {
      try {
        checkWrittenTime(policy, valueFor(policy));
        return;
      } catch (error) {
        refusal ??= error;
      }
    }
    if (!matches || this.policies.some(matches)) throw refusal;
  }

  /** Any one policy expires a record, so of those whose `where` it matches the earliest stamp wins. */
  stamp(matches: Matches): Stamp {
    let earliest: { stamp: Stamp; time: number } | undefined;
    for (const policy of this.policies.filter(matches)) {
      if (!this.#stamps.has(policy)) this.#stamps.set(policy, stampFor(policy, this.#now));
      const stamp = this.#stamps.get(policy);
      const time = readTime(stamp, policy);
      if (typeof time === 'number' && (!earliest || time < earliest.time)) earliest = { stamp, time };
    }
    return earliest?.stamp;
  }
}
