import pLimit from 'p-limit';
import { readIso, type Spelling } from '../policy/iso-text.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import { type Range, rangesOf, type Span } from '../policy/range.ts';
import { readTime } from '../policy/time-format.ts';
import { offsetOfWallClock } from '../policy/time-zone.ts';
import { HORIZON, type Pass, type Sweeper } from './sweeper.ts';

export interface Candidate {
  /** What the policy's field holds. */
  readonly value: unknown;
  /** The record does not match `where`, on a store whose query could not say so. */
  readonly excluded?: boolean;
}

/** What a store provides where it has no range delete: for ISO text, and on Firestore and the Realtime Database. */
export interface Scanner<C extends Candidate> {
  /** The records in `range` that come after `after`, by field and then by id. Fewer than `limit` ends the range. */
  scan(range: Range, after: C | undefined, limit: number): Promise<readonly C[]>;
  /** Removes each record on condition that it has not changed, or is still expired, and gives those that went. */
  remove(records: readonly C[], cutoff: number): Promise<readonly C[]>;
}

const LOOK_LIMIT = 200;
const COUNT_PAGE = 1000;
const MOST_SPELLINGS = 100;

/**
 * Sweeps by reading candidates and deleting the expired ones. ISO text with an offset can be expired while it sorts
 * 14 hours ahead, so a full pass reads that far. It notes the spellings that it meets, and a pass with `from` then
 * reads only a narrow range for each.
 */
export function scanning<C extends Candidate>(
  policy: FieldPolicy,
  scanner: Scanner<C>,
): Pick<Sweeper, 'pass' | 'earliest' | 'count'> & { ranges(span: Span): Range[] } {
  const spellings = new Map<string, Spelling>();
  const learn = (spelling: Spelling): void => {
    const key = `${spelling.separator}${spelling.length}${spelling.offset}`;
    if (!spellings.has(key) && spellings.size < MOST_SPELLINGS) spellings.set(key, spelling);
  };

  function ranges(span: Span): Range[] {
    if (policy.format === 'iso' && span.from !== undefined && spellings.size === 0) {
      const offset = offsetOfWallClock(span.cutoff, policy.textZone ?? 'UTC');
      learn({ separator: 'T', offset: 0, length: 19 });
      learn({ separator: ' ', offset, length: 19 });
    }
    return rangesOf(policy, span, [...spellings.values()]);
  }

  /** Infinity for a record that will not expire. */
  function deadlineOf({ value, excluded }: C): number {
    if (excluded) return Number.POSITIVE_INFINITY;
    if (policy.format === 'iso' && typeof value === 'string') {
      const reading = readIso(value, policy.textZone);
      if (!('time' in reading)) return Number.POSITIVE_INFINITY;
      learn(reading.spelling);
      return reading.time + policy.keep;
    }
    const time = readTime(value, policy);
    return typeof time === 'number' ? time + policy.keep : Number.POSITIVE_INFINITY;
  }

  /** Hands out the span's records page by page, to one caller at a time. */
  function pages(span: Span): (limit: number) => Promise<{ page: readonly C[]; more: boolean }> {
    const left = ranges(span);
    const inTurn = pLimit(1);
    let after: C | undefined;
    return (limit) =>
      inTurn(async () => {
        const page: C[] = [];
        while (left[0] && page.length < limit) {
          const wanted = limit - page.length;
          const found = await scanner.scan(left[0], after, wanted);
          for (const record of found) page.push(record);
          after = found.length < wanted ? undefined : found.at(-1);
          if (!after) left.shift();
        }
        return { page, more: left.length > 0 };
      });
  }

  return {
    ranges,

    pass(from?: number): Pass {
      let next: ReturnType<typeof pages> | undefined;
      return {
        async step({ cutoff, limit }) {
          next ??= pages({ cutoff, from });
          const { page, more } = await next(limit);
          // Narrow ranges of text can overlap, so a record may come twice. The second delete finds nothing.
          const expired = page.filter((record) => deadlineOf(record) <= cutoff);
          const removed = expired.length > 0 ? await scanner.remove(expired, cutoff) : [];
          const skipped = page.length - expired.length;
          return { removed: removed.length, more, deadlines: removed.map(deadlineOf), skipped };
        },
      };
    },

    async earliest({ cutoff, from }) {
      const mixed = policy.format === 'iso' && from === undefined;
      let earliest = Number.POSITIVE_INFINITY;
      for (const range of ranges({ cutoff: cutoff + HORIZON, from })) {
        const page = await scanner.scan(range, undefined, LOOK_LIMIT);
        const first = Math.min(...page.map(deadlineOf));
        const unsure = page.length === LOOK_LIMIT && (mixed || first > cutoff + HORIZON);
        earliest = Math.min(earliest, first, unsure ? cutoff : first);
      }
      return Number.isFinite(earliest) ? earliest : undefined;
    },

    async count(cutoff, cap) {
      const next = pages({ cutoff });
      let count = 0;
      for (let more = true; more && count < cap; ) {
        const read = await next(Math.min(COUNT_PAGE, Math.max(cap - count, 100)));
        count += read.page.filter((record) => deadlineOf(record) <= cutoff).length;
        more = read.more;
      }
      return count;
    },
  };
}
