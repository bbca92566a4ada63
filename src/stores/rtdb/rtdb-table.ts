import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { ShelflifeError } from '../../policy/error.ts';
import { valueAt } from '../../policy/field-path.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { RecordTable, Row } from '../../records/record-table.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { escapeKey, isHashed, join, keyFor, protectJson, restoreJson, segmentsOf, unescapeKey } from './rtdb-keys.ts';
import { hasWildcard } from './rtdb-listing.ts';
import { childrenOf } from './rtdb-values.ts';

export function rtdbTable(connection: RtdbConnection, policy: FieldPolicy): RecordTable {
  if (hasWildcard(policy.collection)) {
    throw new ShelflifeError('USAGE', `records() needs one path, and ${policy.collection} stands for many.`, {
      hint: 'Use a policy whose collection has no $wildcard.',
    });
  }
  const parent = join(...segmentsOf(policy.collection));
  const pathOf = (id: string): string => join(parent, keyFor(id));

  function toStored({ id, json, time }: Row): object {
    const field = policy.field.split('.').reduceRight<unknown>((inner, key) => ({ [key]: inner }), time ?? null);
    return { ...(field as object), v: 1, value: protectJson(json), _id: isHashed(keyFor(id)) ? escapeKey(id) : null };
  }

  function toRow(id: string, stored: unknown): Row | undefined {
    if (stored === null) return undefined;
    const [version, json] = [valueAt(stored, 'v'), valueAt(stored, 'value')];
    if (version !== 1 || typeof json !== 'string') {
      throw new ShelflifeError('FORMAT', `/${pathOf(id)} is not a record that this version of records() wrote.`, {
        hint: 'Give records() a path of its own, or upgrade shelflife.',
      });
    }
    return { id, json: restoreJson(json), time: valueAt(stored, policy.field) };
  }

  const get = async (id: string): Promise<Row | undefined> => toRow(id, (await connection.get(pathOf(id))).val());

  return {
    ensure: async () => undefined,
    nativeId: keyFor,
    get,
    getMany: (ids) => pMap(ids, get, { concurrency: 200 }),

    put: (rows) => connection.update(Object.fromEntries(rows.map((row) => [pathOf(row.id), toStored(row)]))),

    async swap(id, expected, next) {
      const json = expected && protectJson(expected.json);
      const isExpected = (stored: unknown): boolean =>
        expected
          ? valueAt(stored, 'value') === json && isDeepStrictEqual(valueAt(stored, policy.field), expected.time)
          : stored === null;
      const replaced = await connection.transact(pathOf(id), (stored) =>
        isExpected(stored) ? (next ? toStored(next) : null) : undefined,
      );
      return replaced !== undefined;
    },

    async page(after, limit) {
      const page = await connection.get(parent, (node) => {
        const keys = node.orderByKey().limitToFirst(limit);
        return after === undefined ? keys : keys.startAfter(keyFor(after));
      });
      return childrenOf(page).flatMap(
        (child) => toRow(unescapeKey(child.child('_id').val() ?? child.key), child.val()) ?? [],
      );
    },
  };
}
