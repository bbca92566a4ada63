import pLimit from 'p-limit';
import type { Remover, Sweeper } from '../../engine/sweeper.ts';
import { isExpired } from '../../policy/expiry.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { Remove } from './rtdb-branch.ts';
import { allDone, Branches } from './rtdb-branches.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { checkCollectionIndex } from './rtdb-index.ts';
import { agrees, isKey, join, segmentsOf } from './rtdb-keys.ts';
import { firstOf, keysOf, parentsOf } from './rtdb-listing.ts';
import { probe } from './rtdb-probe.ts';
import { removeIf } from './rtdb-remove.ts';
import { asRecord } from './rtdb-values.ts';

/** Deletes in flight for one policy. */
const IN_FLIGHT = 200;
/** Past these, listing the keys to count them is not cheap. */
const MOST_COUNTED = 1000;
const MOST_PARENTS_COUNTED = 20;

const known = new WeakMap<RtdbConnection, WeakMap<FieldPolicy, Branches>>();

/** The sweeper and the outbox share these, as the one's listeners tell the other where to look. */
function branchesOf(connection: RtdbConnection, policy: FieldPolicy): Branches {
  const byPolicy = known.get(connection) ?? new WeakMap<FieldPolicy, Branches>();
  const branches = byPolicy.get(policy) ?? new Branches(connection, policy);
  known.set(connection, byPolicy.set(policy, branches));
  return branches;
}

/** The path of a record from its id: its key, or its whole path. `undefined` if the policy covers no such path. */
export function pathOf(policy: FieldPolicy, id: unknown): string | undefined {
  const collection = segmentsOf(policy.collection);
  const given = segmentsOf(String(id));
  const keys = given.length === 1 ? [...collection, ...given] : given;
  return keys.length === collection.length + 1 && keys.every(isKey) && agrees(collection, keys)
    ? join(...keys)
    : undefined;
}

/** Passes over a policy's expired records that leave the removing to `remove`, which should be the same each time. */
export function passesOf(connection: RtdbConnection, policy: FieldPolicy, remove: Remove): Remover['pass'] {
  return (from) => branchesOf(connection, policy).pass(from, remove);
}

export function rtdbSweeper(connection: RtdbConnection, policy: FieldPolicy): Sweeper {
  const branches = branchesOf(connection, policy);
  const inFlight = pLimit(IN_FLIGHT);

  /** Says for each path whether its record went. After a failure, those that have not started are not tried. */
  function removeExpired(paths: readonly string[], cutoff: number): Promise<boolean[]> {
    let failed = false;
    const remove = async (path: string): Promise<boolean> => {
      const key = path.slice(path.lastIndexOf('/') + 1);
      const expired = (value: unknown): boolean => isExpired(policy, asRecord(policy, key, value), cutoff);
      try {
        return !failed && (await removeIf(connection, policy, path, expired)) !== undefined;
      } catch (error) {
        failed = true;
        throw error;
      }
    };
    return allDone(paths.map((path) => inFlight(remove, path)));
  }

  const check = (): Promise<undefined> => checkCollectionIndex(connection, policy);

  return {
    check,
    prepare: check,
    pass: passesOf(connection, policy, async (records, cutoff) => {
      const went = await removeExpired(
        records.map(({ path }) => path),
        cutoff,
      );
      return records.filter((_, at) => went[at]);
    }),
    async evict(ids, cutoff) {
      const went = await removeExpired(
        ids.flatMap((id) => pathOf(policy, id) ?? []),
        cutoff,
      );
      return went.filter(Boolean).length;
    },
    earliest: (span) => branches.earliest(span),
    count: (cutoff, cap) => branches.count(cutoff, cap),
    watch: (wake) => branches.watch(wake),
    probe: () => probe(connection, policy),
    async size() {
      const parents = await firstOf(parentsOf(connection, policy.collection), MOST_PARENTS_COUNTED + 1);
      if (parents.length > MOST_PARENTS_COUNTED) return undefined;
      let size = 0;
      for (const parent of parents) {
        for await (const _ of keysOf(connection, parent)) if (++size > MOST_COUNTED) return undefined;
      }
      return size;
    },
  };
}
