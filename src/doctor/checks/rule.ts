import { counted } from '../../engine/wording.ts';
import { timeOf } from '../../policy/expiry.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { Finding } from '../finding.ts';
import type { NativeTtl, Sample, StoredRecord } from '../inspector.ts';

/** A policy, or a native rule in the form of one, with some of the records that it covers. */
export interface Rule {
  readonly policy: FieldPolicy;
  readonly ttl: NativeTtl | undefined;
  readonly sample: Sample;
  /** The records at the ends of its index. They are no part of the sample, since they are not typical. */
  readonly extremes: readonly StoredRecord[];
  /** Those of all these records that match `where`, as the store itself sees it. */
  readonly matching: ReadonlySet<StoredRecord>;
  /** The database's time, read after the records were. */
  readonly now: number;
}

export type Timed = StoredRecord & { readonly time: number };

const EXAMPLES = 3;

export const titleOf = ({ policy, ttl }: Pick<Rule, 'policy' | 'ttl'>): string =>
  ttl?.title ?? `the policy "${policy.name}"`;

export const about = ({ policy, ttl }: Pick<Rule, 'policy' | 'ttl'>): Pick<Finding, 'collection' | 'policy'> => ({
  collection: policy.collection,
  ...(ttl ? {} : { policy: policy.name }),
});

/** Those of the records that the rule will expire, each with the time that it holds. */
export function timed({ policy, matching }: Rule, records: readonly StoredRecord[]): Timed[] {
  return records.flatMap((record) => {
    const time = timeOf(policy, record.data);
    return typeof time === 'number' && matching.has(record) ? [{ ...record, time }] : [];
  });
}

export interface Tally {
  /** "12 records", "about 5,000 records (estimated from a sample of 200)" or "at least 3 records". */
  readonly text: string;
  readonly figures: Required<Pick<Finding, 'count' | 'estimate' | 'ids'>>;
}

/** What some records of a sample say about the whole collection. */
export function tally(hits: readonly { id: string }[], { records, total }: Sample): Tally {
  const ids = [...new Set(hits.map(({ id }) => id))];
  const as = (text: string, count: number, estimate: boolean): Tally => ({
    text,
    figures: { count, estimate, ids: ids.slice(0, EXAMPLES) },
  });
  if (total !== undefined && total <= records.length) return as(counted(ids.length), ids.length, false);
  const sampled = records.filter(({ id }) => ids.includes(id)).length;
  if (total === undefined || sampled < EXAMPLES) return as(`at least ${counted(ids.length)}`, ids.length, true);
  const count = Math.min(total, Number(((sampled / records.length) * total).toPrecision(2)));
  return as(`about ${counted(count)} (estimated from a sample of ${records.length})`, count, true);
}
