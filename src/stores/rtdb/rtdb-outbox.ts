import pLimit from 'p-limit';
import pMap from 'p-map';
import { batches, sizeOf } from '../../engine/outbox/entry.ts';
import type {
  Cause,
  Child,
  ChildPage,
  Insertion,
  Intake,
  OutboxStore,
  Outcome,
  Ref,
  Version,
} from '../../engine/outbox/outbox-store.ts';
import { deadlineOf, isExpired } from '../../policy/expiry.ts';
import type { CascadeLink, FieldPolicy } from '../../policy/policy.ts';
import { allDone } from './rtdb-branches.ts';
import { reassemble } from './rtdb-claim.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { hasCode } from './rtdb-errors.ts';
import { agrees, join, segmentsOf } from './rtdb-keys.ts';
import { listKeys, parentsOf } from './rtdb-listing.ts';
import { checkLinks, type FoundChild, findChildren } from './rtdb-outbox-children.ts';
import { codec, type Stored, toJson, toRef, toVersion, writable } from './rtdb-outbox-codec.ts';
import { rtdbQueue } from './rtdb-outbox-queue.ts';
import { removeIf } from './rtdb-remove.ts';
import { type RtdbCandidate, scans } from './rtdb-scanner.ts';
import { passesOf, pathOf } from './rtdb-sweeper.ts';
import { asRecord } from './rtdb-values.ts';

const IN_FLIGHT = 100;
const REQUESTS_AT_ONCE = 20;
/** A partition's records are read whole, and nothing tells their size beforehand. */
const MOST_OF_A_PARTITION = 200;

export function rtdbOutbox(connection: RtdbConnection): OutboxStore {
  const inFlight = pLimit(IN_FLIGHT);

  /** Those that exist. */
  async function get(paths: readonly string[]): Promise<Stored[]> {
    const read = async (path: string): Promise<Stored> => {
      const snapshot = await connection.get(path);
      return { path, snapshot, data: await reassemble(connection, path, snapshot.val()) };
    };
    return (await pMap(paths, read, { concurrency: IN_FLIGHT })).filter(({ data }) => data !== null);
  }

  async function read(refs: readonly Ref[]): Promise<(Version | undefined)[]> {
    const paths = refs.map(({ collection, id }) => join(collection, id));
    const found = new Map((await get(paths)).map((stored) => [stored.path, toVersion(stored)]));
    return paths.map((path) => found.get(path));
  }

  /** There is no conditional write of several paths, so the records go by an intent. */
  async function move<T extends Stored>(
    all: readonly T[],
    causeOf: (stored: T) => Cause,
    intake: Intake,
    policy = { name: intake.policy, field: '$key', where: [] } as unknown as FieldPolicy,
  ): Promise<T[]> {
    const doomed = all.map((stored) => ({ stored, record: { ...toVersion(stored), cause: causeOf(stored) } }));
    const remove = async ({ stored, record }: (typeof doomed)[number]): Promise<Outcome> => {
      const went = await removeIf(connection, policy, stored.path, (value) => toJson(value) === record.data);
      return went === undefined ? 'kept' : 'removed';
    };
    const moved: T[] = [];
    for (const batch of batches(doomed, ({ record }) => sizeOf(record))) {
      const records = batch.map(({ record }) => record);
      const outcomes = await intake.intend(records, () => allDone(batch.map((one) => inFlight(remove, one))));
      moved.push(...batch.filter((_, at) => outcomes[at] === 'removed').map(({ stored }) => stored));
    }
    return moved;
  }

  // Over REST, as the SDK can damage an emoji in a long message.
  async function insert(collection: string, version: Version): Promise<Insertion> {
    try {
      const request = { headers: { 'if-match': 'null_etag' }, body: writable(version) };
      return (await connection.rest('PUT', join(...segmentsOf(collection), version.id), request)).ok
        ? 'inserted'
        : 'exists';
    } catch (error) {
      if (hasCode(error, 'TOO_BIG')) return { refused: 'they are too big for one write.' };
      throw error;
    }
  }

  return {
    read,
    codec,
    queue: (policy) => rtdbQueue(connection, policy),
    exist: async (refs) => (await read(refs)).map(Boolean),
    insert: (collection, versions) =>
      pMap(versions, (version) => insert(collection, version), { concurrency: REQUESTS_AT_ONCE }),

    covers(policy, collection) {
      const [pattern, path] = [segmentsOf(policy.collection), segmentsOf(collection)];
      return pattern.length === path.length && agrees(pattern, path);
    },

    async remover(policy, intake) {
      if (typeof policy.cascade === 'object') await checkLinks(connection, policy, policy.collection, policy.cascade);
      const recordOf = ({ path, data }: Stored): unknown => asRecord(policy, toRef(path).id, data);
      const remove = <T extends Stored>(found: readonly T[], cutoff: number): Promise<T[]> => {
        const expired = found.filter((stored) => isExpired(policy, recordOf(stored), cutoff));
        return move(
          expired,
          (stored) => ({ deadline: deadlineOf(policy, recordOf(stored)) as number }),
          intake,
          policy,
        );
      };
      return {
        pass: passesOf(connection, policy, remove),
        evict: async (ids, cutoff) =>
          (await remove(await get([...new Set(ids.flatMap((id) => pathOf(policy, id) ?? []))]), cutoff)).length,
      };
    },

    finder(policy) {
      type Placed = RtdbCandidate & { readonly parents: AsyncGenerator<string> };
      const scanOf = scans(connection, policy);
      return {
        refOf: ({ path }: Placed) => toRef(path),
        // One parent after the other, where the collection has wildcards.
        async scan(range, after: Placed | undefined, limit) {
          const parents = after?.parents ?? parentsOf(connection, policy.collection);
          const found = after ? [...(await scanOf(toRef(after.path).collection)(range, after, limit))] : [];
          while (found.length < limit) {
            const { done, value } = await parents.next();
            if (done) break;
            found.push(...(await scanOf(value)(range, undefined, limit - found.length)));
          }
          return found.map((record) => ({ ...record, parents }));
        },
      };
    },

    async *children(link, from, parents, limit): AsyncGenerator<ChildPage<Child & FoundChild>> {
      for await (const page of findChildren(connection, link as CascadeLink, from, parents, limit)) {
        const whole = async (child: FoundChild): Promise<Child & FoundChild> => ({
          ...child,
          ...toRef(child.path),
          data: await reassemble(connection, child.path, child.data),
        });
        yield {
          children: await Promise.all(page.map(whole)),
          move: async (chosen, intake) => (await move(chosen, ({ parent }) => ({ parent, link }), intake)).length,
        };
      }
    },

    async empty(partition, deadline, limit, intake) {
      const keys = await listKeys(connection, partition, Math.min(limit, MOST_OF_A_PARTITION));
      // A partition with no keys may be one plain value.
      const found = await get(keys.length > 0 ? keys.map((key) => join(partition, key)) : [partition]);
      return keys.length + found.length === 0 ? undefined : (await move(found, () => ({ deadline }), intake)).length;
    },
  };
}
