import type { PartitionStore, PartitionTables } from '../../partitions/partition-store.ts';
import { toFilters } from '../../policy/where.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { CODES, onCode } from './mongodb-errors.ts';
import { allOf } from './mongodb-filter.ts';
import { listCollections } from './mongodb-layout.ts';

/** The server's own count can be off after a crash, so a small one, which decides an approval, is checked. */
const COUNTED = 1000;

function partitionTables(connection: MongodbConnection): PartitionTables {
  return {
    async create(partition, { indexes }) {
      const specs = indexes.map((fields) => ({ key: new Map(fields.map((field) => [field, 1 as const])) }));
      if (specs.length > 0) await connection.on(partition, (collection) => collection.createIndexes(specs));
    },

    async insert(partition, entries) {
      const documents = entries.map(({ id, data }) => ({ _id: id, ...data }));
      const options = { ignoreUndefined: true };
      // For one document, the driver's bulk machinery costs as much as the rest of the call.
      await connection.on<unknown>(partition, (collection) =>
        documents[0] && !documents[1]
          ? collection.insertOne(documents[0], options)
          : collection.insertMany(documents, options),
      );
    },

    async get(partition, _id) {
      const found = await connection.on(partition, (collection) => collection.findOne({ _id }));
      if (!found) return undefined;
      const { _id: _, ...data } = found;
      return data;
    },

    async update(partition, _id, fields) {
      const gone = Object.keys(fields).filter((name) => fields[name] === undefined);
      const update = { $set: fields, $unset: Object.fromEntries(gone.map((name) => [name, '' as const])) };
      const options = { ignoreUndefined: true };
      return (await connection.on(partition, (one) => one.updateOne({ _id }, update, options))).matchedCount === 1;
    },

    delete: async (partition, _id) =>
      (await connection.on(partition, (one) => one.deleteOne({ _id }))).deletedCount === 1,

    async find(partition, { above, below, where, descending, limit }) {
      const filter = allOf([{ _id: { $gt: above, $lt: below } }, ...toFilters(where)]);
      const options = { sort: { _id: descending ? -1 : 1 }, limit, batchSize: limit + 1 } as const;
      const found = await connection.on(partition, (collection) => collection.find(filter, options).toArray());
      return found.map(({ _id, ...data }) => ({ id: _id as string, data }));
    },
  };
}

export function mongodbPartitions(connection: MongodbConnection): PartitionStore {
  const count = (partition: string): Promise<number> =>
    connection.on(partition, async (collection) => {
      const estimate = await collection.estimatedDocumentCount();
      return estimate > COUNTED ? estimate : collection.countDocuments({}, { limit: COUNTED });
    });

  return {
    nested: false,
    count,
    tables: partitionTables(connection),

    async list() {
      const found = await listCollections(connection);
      return found.filter(({ name, type }) => type !== 'view' && !name.startsWith('system.')).map(({ name }) => name);
    },

    async drop(partition) {
      const records = await count(partition);
      await connection.on(partition, (collection) => collection.drop()).catch(onCode(CODES.noNamespace, false));
      return records;
    },
  };
}
