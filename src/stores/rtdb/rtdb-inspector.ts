import pMap from 'p-map';
import type { Inspector, Rewrite, Sample, StoredRecord } from '../../doctor/inspector.ts';
import { namesDeadline, namesStart } from '../../doctor/time-fields.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { valueAt } from '../../policy/field-path.ts';
import { readTime } from '../../policy/time-format.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { hasCode } from './rtdb-errors.ts';
import { fieldPath, join, OWN, segmentsOf } from './rtdb-keys.ts';
import { firstOf, hasWildcard, listKeys, parentsOf } from './rtdb-listing.ts';
import { editRules } from './rtdb-native-rules.ts';
import { scans } from './rtdb-scanner.ts';
import { pathOf } from './rtdb-sweeper.ts';
import { fromLeaves, isNode, type Leaf } from './rtdb-values.ts';
import { wholeRange } from './rtdb-window.ts';

const SAMPLE = 20;
const OLDEST = 4;
const MOST_PARENTS = 5;
const MOST_FIELDS = 100;
const PAGE = 200;
const IN_FLIGHT = 25;

const namesTime = (key: string): boolean => namesDeadline(key) || namesStart(key);

function toRecord(collection: string, path: string, value: unknown): StoredRecord {
  const key = segmentsOf(path).at(-1) as string;
  const born = readTime(key, { format: 'pushId' });
  const data = { ...(isNode(value) && value), $key: key };
  return {
    id: hasWildcard(collection) ? path : key,
    data,
    handle: path,
    born: typeof born === 'number' ? born : undefined,
  };
}

/** Reads some fields of a record, one by one: a read of the whole downloads all that is below it. */
async function readFields(connection: RtdbConnection, path: string, fields: readonly string[]): Promise<unknown> {
  const read = async (field: string): Promise<Leaf> => [field, (await connection.get(join(path, field))).val()];
  const leaves = await Promise.all(
    fields
      .filter((field) => field !== '$key')
      .map(fieldPath)
      .map(read),
  );
  return fromLeaves(leaves.filter(([, value]) => value !== null));
}

async function sample(connection: RtdbConnection, collection: string, fields: readonly string[]): Promise<Sample> {
  const parents = await firstOf(parentsOf(connection, collection), MOST_PARENTS);
  const listed = await pMap(parents, async (parent) =>
    (await listKeys(connection, parent, Math.ceil(SAMPLE / parents.length))).map((key) => join(parent, key)),
  );
  async function read(path: string): Promise<StoredRecord> {
    const named = (await listKeys(connection, path, MOST_FIELDS)).filter(namesTime);
    // A name alone does not make it a leaf.
    const leaves = await pMap(named, async (key) =>
      (await listKeys(connection, join(path, key), 1)).length > 0 ? [] : [key],
    );
    return toRecord(collection, path, await readFields(connection, path, [...fields, ...leaves.flat()]));
  }
  const records = await pMap(listed.flat(), read, { concurrency: 10 });
  return { records, total: !hasWildcard(collection) && records.length < SAMPLE ? records.length : undefined };
}

/** A top-level node, or a wildcard below it if its records seem to be one level down, as in `messages/$id`. */
async function collectionAt(connection: RtdbConnection, name: string): Promise<string> {
  const [child] = await listKeys(connection, name, 1);
  const keys = child === undefined ? [] : await listKeys(connection, join(name, child), MOST_FIELDS);
  if (child === undefined || keys[0] === undefined || keys.some(namesTime)) return name;
  return (await listKeys(connection, join(name, child, keys[0]), MOST_FIELDS)).some(namesTime) ? `${name}/$id` : name;
}

export function rtdbInspector(connection: RtdbConnection): Inspector {
  return {
    files: (request) => editRules(connection, request),
    sample: (collection, fields = []) => sample(connection, collection, fields),

    async collections(limit) {
      const names = (await listKeys(connection, '', limit + 1)).filter((name) => name !== OWN).slice(0, limit);
      return pMap(names, (name) => collectionAt(connection, name), { concurrency: 10 });
    },

    async extremes(policy) {
      const scan = scans(connection, policy);
      const parents = await firstOf(parentsOf(connection, policy.collection), MOST_PARENTS);
      const found = await pMap(parents, (parent) => scan(parent)(wholeRange(policy), undefined, OLDEST));
      return found.flat().map(({ path, data }) => toRecord(policy.collection, path, data));
    },

    async find(policy, id) {
      const path = pathOf(policy, id);
      if (path === undefined) {
        throw new ShelflifeError('USAGE', `"${id}" is not the id of a record in ${policy.collection}.`, {
          hint: hasWildcard(policy.collection)
            ? "Under a wildcard, give the record's whole path."
            : "Give the record's key.",
        });
      }
      const value: unknown = (await connection.get(path)).val();
      return value === null ? undefined : toRecord(policy.collection, path, value);
    },

    async isIndexed(collection, field) {
      const [parent] = await firstOf(parentsOf(connection, collection), 1);
      if (field === '$key' || parent === undefined) return true;
      return connection
        .get(parent, (node) => node.orderByChild(fieldPath(field)).equalTo(-Number.MAX_VALUE).limitToFirst(1))
        .then(
          () => true,
          (error: unknown) => (hasCode(error, 'NO_INDEX') ? false : Promise.reject(error)),
        );
    },

    async *misfits(policy) {
      const { min, max } = wholeRange(policy);
      const text = { min: '', max: '\uffff' };
      const numbers = (least: number, most: number) => ({ min: least, max: most });
      const ranges =
        policy.format === 'iso'
          ? [numbers(1, Number.MAX_VALUE), text]
          : [numbers(1, Number(min) - 1), numbers(Number(max) + 1, Number.MAX_VALUE), text];
      const scan = scans(connection, policy);
      for await (const parent of parentsOf(connection, policy.collection)) {
        for (const range of ranges) {
          for (let page = await scan(parent)(range, undefined, PAGE); page.length > 0; ) {
            yield page.flatMap(({ path, data }) =>
              data === undefined ? [] : [toRecord(policy.collection, path, data)],
            );
            page = page.length < PAGE ? [] : await scan(parent)(range, page.at(-1), PAGE);
          }
        }
      }
    },

    async rewrite({ field }, rewrites) {
      async function write({ record, value }: Rewrite): Promise<number> {
        const old = valueAt(record.data, field);
        const path = join(record.handle as string, fieldPath(field));
        return Number((await connection.transact(path, (current) => (current === old ? value : undefined))) === old);
      }
      return (await pMap(rewrites, write, { concurrency: IN_FLIGHT })).reduce((sum, one) => sum + one, 0);
    },
  };
}
