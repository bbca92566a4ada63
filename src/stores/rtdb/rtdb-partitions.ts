import {
  type Entry,
  type Fields,
  merged,
  type PartitionStore,
  type PartitionTables,
} from '../../partitions/partition-store.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { matchesWhere } from '../../policy/where.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { join } from './rtdb-keys.ts';
import { firstOf, keysOf } from './rtdb-listing.ts';
import { removeInPieces, writeInPieces } from './rtdb-pieces.ts';
import { childrenOf, leavesOf } from './rtdb-values.ts';

/** A partition with more records than this goes in several steps. */
const PIECE = 10_000;
const FILTERED_PAGE = 500;

/** A node with no value in it is no node at all. */
function storable(data: Fields): Fields {
  const json: Fields = JSON.parse(JSON.stringify(data));
  if (!leavesOf(json).next().done) return json;
  throw new ShelflifeError('USAGE', 'The Realtime Database cannot hold an empty record.', {
    hint: 'Give it a field with a value.',
  });
}

/** Records are plain children of the partition, so that the application's own clients can read them too. */
function partitionTables(connection: RtdbConnection): PartitionTables {
  return {
    // A node is made by its first child, and its indexes are in the rules.
    create: async () => undefined,

    // Writes go by REST, as the SDK damages an emoji that falls on the edge of one of its frames.
    async insert(partition, entries) {
      const body = Object.fromEntries(entries.map(({ id, data }) => [id, storable(data)]));
      await connection.rest('PATCH', partition, { query: { print: 'silent' }, body });
    },

    get: async (partition, id) => (await connection.get(join(partition, id))).val() ?? undefined,

    async update(partition, id, fields) {
      const path = join(partition, id);
      for (;;) {
        const { text, etag } = await connection.rest('GET', path, { headers: { 'x-firebase-etag': 'true' } });
        const data: Fields | null = JSON.parse(text);
        if (data === null) return false;
        const request = { headers: { 'if-match': String(etag) }, body: storable(merged(data, fields)) };
        if ((await connection.rest('PUT', path, request)).ok) return true;
      }
    },

    delete: async (partition, id) =>
      (await connection.transact(join(partition, id), (data) => (data === null ? undefined : null))) !== undefined,

    // A query can order by one thing only, so `where` is applied here.
    async find(partition, { above, below, where, descending, limit }) {
      const size = where.length > 0 ? Math.max(limit, FILTERED_PAGE) : limit;
      const found: Entry[] = [];
      for (let [low, high] = [above, below]; found.length < limit; ) {
        const snapshot = await connection.get(partition, (reference) => {
          const range = reference.orderByKey().startAfter(low).endBefore(high);
          return descending ? range.limitToLast(size) : range.limitToFirst(size);
        });
        const page = childrenOf(snapshot).map((child) => ({ id: child.key as string, data: child.val() }));
        if (descending) page.reverse();
        found.push(...page.filter(({ data }) => matchesWhere(where, data)));
        const last = page[size - 1]?.id;
        if (last === undefined) break;
        [low, high] = descending ? [low, last] : [last, high];
      }
      return found.slice(0, limit);
    },
  };
}

/** Only keys are ever read. The records of a partition are its children. */
export function rtdbPartitions(connection: RtdbConnection): PartitionStore {
  async function count(partition: string, cap: number): Promise<number> {
    let records = 0;
    for await (const _ of keysOf(connection, partition)) if (++records >= cap) break;
    return records;
  }

  return {
    nested: true,
    count,
    tables: partitionTables(connection),
    list: (parent) => firstOf(keysOf(connection, parent), Infinity),

    async thin(partition) {
      const keys = await firstOf(keysOf(connection, partition), PIECE);
      if (keys.length < PIECE) return 0;
      const nulls = keys.slice(1).map((key) => [key, null] as const);
      await writeInPieces(connection, partition, nulls, (key) => removeInPieces(connection, join(partition, key)));
      // One child stays, so that the partition is still there for the step that reports it as dropped.
      return nulls.length;
    },

    async drop(partition) {
      const records = await count(partition, Infinity);
      await removeInPieces(connection, partition);
      return records;
    },
  };
}
