import type { Document } from 'mongodb';
import type { Candidate, Scanner } from '../../engine/scanning.ts';
import { valueAt } from '../../policy/field-path.ts';
import { allOf, filterWith, projectionOf } from './mongodb-filter.ts';
import type { Target } from './mongodb-target.ts';

export interface TextRecord extends Candidate {
  readonly id: unknown;
}

/** Reads and removes records whose time is ISO text, which the server cannot compare as a time. */
export function textScanner(target: Target): Scanner<TextRecord> {
  const { policy } = target;
  const sort = new Map([policy.field, '_id'].map((field) => [field, 1 as const]));

  async function read(filter: Document, limit: number): Promise<TextRecord[]> {
    const found = await target.find(filter, { projection: projectionOf(policy, true), sort, limit });
    return found.map((record) => ({ id: record._id, value: valueAt(record, policy.field) }));
  }

  return {
    async scan({ min, max }, after, limit) {
      if (!after) return read(filterWith(policy, { $gte: min, $lte: max }), limit);
      // A plain $gt would pass over ids of other types.
      const laterId = { $expr: { $gt: ['$_id', { $literal: after.id }] } };
      const tied = await read(allOf([filterWith(policy, { $eq: after.value }), laterId]), limit);
      if (tied.length === limit) return tied;
      return tied.concat(await read(filterWith(policy, { $gt: after.value, $lte: max }), limit - tied.length));
    },

    async remove(records) {
      const ids = records.map(({ id }) => id);
      // Each of these texts is expired, so a record that now holds any of them may go.
      const removed = await target.deleteIds(ids, filterWith(policy, { $in: records.map(({ value }) => value) }));
      if (removed === records.length || removed === 0) return records.slice(0, removed);
      const [filter, options] = await target.byIds(ids, {});
      const left = await target.query((collection) =>
        collection.find(filter, { ...options, projection: { _id: 1 } }).toArray(),
      );
      const stayed = new Set(left.map((record) => idText(record._id)));
      return records.filter(({ id }) => !stayed.has(idText(id))).slice(0, removed);
    },
  };
}

/** The driver gives a small Long as a number or as it is stored, depending on how the document was read. */
function longAsNumber(_key: string, value: { _bsontype?: string } | null): unknown {
  if (value?._bsontype !== 'Long') return value;
  const text = String(value);
  return String(Number(text)) === text ? Number(text) : text;
}

/** An id for people to read. */
export function idText(id: unknown): string {
  const plain = typeof id === 'object' && id !== null && !('_bsontype' in id);
  return plain || (id as { _bsontype?: string } | null)?._bsontype === 'Binary'
    ? JSON.stringify(id, longAsNumber)
    : String(id);
}
