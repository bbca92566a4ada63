import type { Document } from 'mongodb';
import { ShelflifeError } from '../../policy/error.ts';
import { valueAt } from '../../policy/field-path.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { RecordTable, Row } from '../../records/record-table.ts';
import type { AnyDocument, MongodbConnection } from './mongodb-connection.ts';
import { chooseIndex } from './mongodb-index.ts';
import { fromKey, toKey } from './mongodb-key.ts';
import { createIndex, listCollections, readLayout } from './mongodb-layout.ts';
import { swapDocument } from './mongodb-swap.ts';

const VERSION = 1;

export function mongodbTable(connection: MongodbConnection, policy: FieldPolicy): RecordTable {
  const { collection: name, field } = policy;

  function toDocument({ json, time }: Row): Document {
    const nested = field.split('.').reduceRight((inner, key) => ({ [key]: inner }), time) as Document;
    return { v: VERSION, value: json, ...(time !== undefined && nested) };
  }

  function toRow(document: AnyDocument): Row {
    const id = fromKey(document._id as string);
    if (document.v === VERSION && typeof document.value === 'string') {
      return { id, json: document.value, time: valueAt(document, field) };
    }
    throw new ShelflifeError('FORMAT', `A document in "${name}" was not written by this version of records().`, {
      hint: 'Give records() a collection of its own, or upgrade shelflife. For your own documents, use guard().',
    });
  }

  return {
    async ensure() {
      // A collection that is already there gets its index under the approval rule.
      if ((await listCollections(connection, name)).length === 0) {
        const { wanted } = chooseIndex(policy, []);
        if (wanted) await createIndex(connection, name, wanted);
      } else if ((await readLayout(connection, policy)).collated) {
        throw new ShelflifeError('UNSUPPORTED', `"${name}" has a collation, under which different ids are equal.`, {
          hint: 'Give records() a collection of its own.',
        });
      }
    },

    nativeId: toKey,

    async get(id) {
      const found = await connection.on(name, (collection) => collection.findOne({ _id: toKey(id) }));
      return found ? toRow(found) : undefined;
    },

    async getMany(ids) {
      const filter = { _id: { $in: ids.map(toKey) } };
      const options = { batchSize: ids.length + 1 };
      const found = await connection.on(name, (collection) => collection.find(filter, options).toArray());
      const rows = new Map(found.map(toRow).map((row) => [row.id, row]));
      return ids.map((id) => rows.get(id));
    },

    async put(rows) {
      const writes = rows.map((row) => ({
        replaceOne: { filter: { _id: toKey(row.id) }, replacement: toDocument(row), upsert: true },
      }));
      if (writes.length > 0)
        await connection.on(name, (collection) => collection.bulkWrite(writes, { ordered: false }));
    },

    swap(id, expected, next) {
      const match = expected && {
        value: expected.json,
        [field]: expected.time === undefined ? { $exists: false } : { $exists: true, $eq: expected.time },
      };
      return connection.on(name, (collection) => swapDocument(collection, toKey(id), match, next && toDocument(next)));
    },

    async extend(changes) {
      const [first] = changes;
      const alike = changes.every(({ above, time }) => above === first?.above && time === first?.time);
      // One statement for many ids costs the server far less than one for each.
      const groups = alike && first ? [{ ...first, ids: changes }] : changes.map((one) => ({ ...one, ids: [one] }));
      const writes = groups.map(({ ids, above, time }) => {
        const filter = { _id: { $in: ids.map(({ id }) => toKey(id)) }, [field]: { $gt: above } };
        const write = { filter, update: { $max: { [field]: time } } as Document, hint: { _id: 1 } };
        // Only a write to one document is retried by the driver.
        return ids.length > 1 ? { updateMany: write } : { updateOne: write };
      });
      const written = await connection.on(name, (collection) => collection.bulkWrite(writes, { ordered: false }));
      return written.matchedCount === changes.length;
    },

    async page(after, limit) {
      const filter = { _id: after === undefined ? { $gte: '' } : { $gt: toKey(after) } };
      const options = { sort: { _id: 1 }, limit, batchSize: limit + 1 } as const;
      return (await connection.on(name, (collection) => collection.find(filter, options).toArray())).map(toRow);
    },
  };
}
