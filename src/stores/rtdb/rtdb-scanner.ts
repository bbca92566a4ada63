import type { DataSnapshot, Query, Reference } from 'firebase-admin/database';
import pMap from 'p-map';
import type { Candidate, Scanner } from '../../engine/scanning.ts';
import { valueAt } from '../../policy/field-path.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { Range } from '../../policy/range.ts';
import { matchesWhere } from '../../policy/where.ts';
import { reassemble, tooBigToRemove } from './rtdb-claim.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { hasCode } from './rtdb-errors.ts';
import { withIndexRule } from './rtdb-index.ts';
import { fieldPath, join } from './rtdb-keys.ts';
import { listKeys } from './rtdb-listing.ts';
import { asRecord, childrenOf } from './rtdb-values.ts';

export interface RtdbCandidate extends Candidate {
  readonly key: string;
  /** From the root. */
  readonly path: string;
  /** The whole record, as `val()` gives it. */
  readonly data: unknown;
  readonly snapshot?: DataSnapshot;
  /** It was found in the order of keys, and not in that of the field. */
  readonly walked?: boolean;
}

/** A stored time: the database has no dates. */
export type Bound = number | string;

/** About how much one query should download. */
const PAGE_CHARACTERS = 4_000_000;
const MOST_RECORDS = 2000;

/**
 * The records from `min`, or from after a record, up to `max`. Both ends are always given: an open start would take
 * in the records that lack the field, and with keys, those that are integers.
 */
export function between(policy: FieldPolicy, parent: Reference, min: Bound, max: Bound, after?: RtdbCandidate): Query {
  if (policy.format === 'pushId') {
    const keys = parent.orderByKey().endAt(max);
    // The start of a push id can itself look like a negative integer.
    return after ? keys.startAfter(after.key) : keys.startAt(String(min).padEnd(20, '-'));
  }
  const values = parent.orderByChild(fieldPath(policy.field)).endAt(max);
  return after ? values.startAfter(after.value as Bound, after.key) : values.startAt(min);
}

export function toCandidate(policy: FieldPolicy, parent: string, key: string, data: unknown): RtdbCandidate {
  const record = asRecord(policy, key, data);
  const excluded = data === null || !matchesWhere(policy.where, record);
  return { key, path: join(parent, key), data, value: valueAt(record, policy.field), excluded };
}

/** Gives the scan of each of a policy's parents. They share what they learn of the size of its records. */
export function scans(
  connection: RtdbConnection,
  policy: FieldPolicy,
): (parent: string) => Scanner<RtdbCandidate>['scan'] {
  // A query gives whole records, and nothing tells their size beforehand. So pages start small.
  let fits = 4;

  async function candidate(parent: string, record: DataSnapshot): Promise<RtdbCandidate> {
    const key = record.key as string;
    const data = await reassemble(connection, join(parent, key), record.val());
    return { ...toCandidate(policy, parent, key, data), snapshot: record };
  }

  /** For a node that is too big to query at all: lists its keys, and reads the one field of each record. */
  function walk(parent: string, { min, max }: Range, keys: readonly string[]): Promise<RtdbCandidate[]> {
    const read = async (key: string): Promise<RtdbCandidate> => {
      const path = join(parent, key);
      const value =
        policy.format === 'pushId' ? key : (await connection.get(join(path, fieldPath(policy.field)))).val();
      if (typeof value !== typeof max || value < (min as Bound) || value > max) {
        return { key, path, data: undefined, value, excluded: true, walked: true };
      }
      const record = await connection.get(path).catch((error) => {
        throw hasCode(error, 'TOO_BIG') ? tooBigToRemove(path, 'to read') : error;
      });
      return { ...(await candidate(parent, record)), walked: true };
    };
    return pMap(keys, read, { concurrency: 50 });
  }

  /** Gives `undefined` if the database refuses the query as too big. */
  async function query(
    parent: string,
    { min, max }: Range,
    after: RtdbCandidate | undefined,
    limit: number,
  ): Promise<RtdbCandidate[] | undefined> {
    try {
      const snapshot = await connection.get(parent, (node) =>
        between(policy, node, min as Bound, max as Bound, after).limitToFirst(limit),
      );
      const page = await Promise.all(childrenOf(snapshot).map((record) => candidate(parent, record)));
      const size = JSON.stringify(page.map(({ data }) => data)).length / page.length;
      if (page.length > 0)
        fits = Math.ceil(Math.min(PAGE_CHARACTERS / size, MOST_RECORDS, Math.max(fits, page.length * 8)));
      return page;
    } catch (error) {
      // An answer that is far too big may also end in silence, or with the server hanging up.
      if (hasCode(error, 'TOO_BIG') || hasCode(error, 'UNREACHABLE')) fits = Math.ceil(limit / 4);
      if (hasCode(error, 'TOO_BIG')) return undefined;
      throw withIndexRule(policy, error);
    }
  }

  return (parent) => async (range, after, limit) => {
    const found: RtdbCandidate[] = [];
    let walking = after?.walked === true;
    while (found.length < limit) {
      const last = found.at(-1) ?? after;
      const wanted = Math.min(limit - found.length, walking ? MOST_RECORDS : fits);
      const page = walking
        ? await walk(parent, range, await listKeys(connection, parent, wanted, last?.walked ? last.key : undefined))
        : await query(parent, range, last, wanted);
      if (!page) walking = wanted === 1;
      else found.push(...page);
      if (page && page.length < wanted) break;
    }
    return found;
  };
}
