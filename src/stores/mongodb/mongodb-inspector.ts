import type { Document, UUID } from 'mongodb';
import { attempt, type Finding } from '../../doctor/finding.ts';
import type { Inspector, StoredRecord } from '../../doctor/inspector.ts';
import { formatDuration, SECOND } from '../../policy/duration.ts';
import { valueAt } from '../../policy/field-path.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { LEAST_MILLIS, LEAST_SECONDS, MOST_MILLIS, MOST_SECONDS, readTime } from '../../policy/time-format.ts';
import { toFilters } from '../../policy/where.ts';
import { loadPackage } from '../load-package.ts';
import { MongodbConnection } from './mongodb-connection.ts';
import { CODES, onCode } from './mongodb-errors.ts';
import { allOf, pathsTo } from './mongodb-filter.ts';
import { listCollections, userCollections } from './mongodb-layout.ts';
import { indexesOf, mongodbNative } from './mongodb-native.ts';
import { objectIdMaker } from './mongodb-object-id.ts';
import { idText } from './mongodb-scanner.ts';
import { mongodbStore } from './mongodb-store.ts';
import { Target } from './mongodb-target.ts';

const SAMPLE = 300;
const SAMPLE_BYTES = 8_000_000;
const AT_EACH_END = 50;
const PAGE = 500;
const SERVER_DATABASES = ['admin', 'config', 'local'];

function toRecord(data: Document): StoredRecord {
  const born = readTime(data._id, { format: 'objectId' });
  return { id: idText(data._id), data, handle: data._id, born: typeof born === 'number' ? born : undefined };
}

/** Whole top-level fields, since a projection refuses both a path and a part of it. */
const projection = (fields: readonly string[]): Document =>
  Object.fromEntries(fields.map((field) => [field.split('.')[0], 1]));

function misfitFilter({ field, format }: FieldPolicy): Document {
  const [least, most] = format === 'millis' ? [LEAST_MILLIS, MOST_MILLIS] : [LEAST_SECONDS, MOST_SECONDS];
  const numbers = format === 'millis' || format === 'seconds' ? [{ $gt: 0, $lt: least }, { $gte: most }] : [{ $gt: 0 }];
  const types = ['string', 'object', 'bool', 'timestamp', 'objectId', ...(format === 'date' ? [] : ['date'])];
  return { $or: [...numbers, { $type: types }].map((test) => ({ [field]: test })) };
}

/** The ids that a text may stand for, the likeliest first. */
async function idsFor(connection: MongodbConnection, id: unknown): Promise<unknown[]> {
  if (typeof id !== 'string') return [id];
  if (/^[\da-f]{24}$/i.test(id)) return [(await connection.call(async () => objectIdMaker(connection.db)))(id), id];
  if (/^-?\d{1,18}$/.test(id)) return [id, BigInt(id)];
  const driver = (): { UUID: typeof UUID } => loadPackage('mongodb');
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(id) ? [id, new (driver().UUID)(id)] : [id];
}

async function checkMonitor(connection: MongodbConnection): Promise<Finding[]> {
  const { ttlMonitorEnabled, ttlMonitorSleepSecs } = await connection.call(() =>
    connection.database('admin').command({ getParameter: 1, ttlMonitorEnabled: 1, ttlMonitorSleepSecs: 1 }),
  );
  const off = (severity: Finding['severity'], message: string, setting: string): Finding[] => [
    {
      code: 'monitor-off',
      severity,
      collection: null,
      message,
      fix: `Run db.adminCommand({ setParameter: 1, ${setting} }), and check the server's config file.`,
    },
  ];
  if (!ttlMonitorEnabled) {
    return off(
      'error',
      "The server's TTL monitor is off, so no TTL index deletes anything.",
      'ttlMonitorEnabled: true',
    );
  }
  if (ttlMonitorSleepSecs <= 600) return [];
  const message = `The server's TTL monitor runs only every ${formatDuration(ttlMonitorSleepSecs * SECOND)}.`;
  return off('warning', message, 'ttlMonitorSleepSecs: 60');
}

export function mongodbInspector(connection: MongodbConnection): Inspector {
  return {
    native: mongodbNative(connection),

    async databases() {
      if (connection.databaseName !== undefined) return undefined;
      const { databases } = await connection.call(() =>
        connection.database('admin').command({ listDatabases: 1, nameOnly: true, authorizedDatabases: true }),
      );
      return (databases as { name: string }[])
        .filter(({ name }) => !SERVER_DATABASES.includes(name))
        .map(({ name }) => ({
          name,
          store: mongodbStore(new MongodbConnection(connection.client, name), async () => {}),
        }));
    },

    async collections(limit) {
      const own = new Set(await userCollections(connection));
      return (await listCollections(connection))
        .filter(({ name, type }) => own.has(name) && type !== 'view' && !name.startsWith('system.'))
        .map(({ name }) => name)
        .sort()
        .slice(0, limit);
    },

    async sample(name) {
      const [info] = await listCollections(connection, name);
      return connection.on(name, async (collection) => {
        // Counting or sampling a time series would unpack all of its buckets.
        const total = info?.type === 'collection' ? await collection.estimatedDocumentCount() : undefined;
        const pick = total !== undefined && total > SAMPLE ? { $sample: { size: SAMPLE } } : { $limit: SAMPLE };
        const sized = { $replaceWith: { data: '$$ROOT', size: { $bsonSize: '$$ROOT' } } };
        const records: StoredRecord[] = [];
        let bytes = 0;
        for await (const { data, size } of collection.aggregate([pick, sized], { batchSize: SAMPLE + 1 })) {
          records.push(toRecord(data));
          bytes += size;
          if (bytes > SAMPLE_BYTES) break;
        }
        return { records, total };
      });
    },

    async extremes(policy) {
      const target = new Target(connection, policy);
      const { index } = await target.layout();
      const bounds = index && (await target.bounds({ cutoff: MOST_MILLIS }));
      if (!index || !bounds) return [];
      // `where` is left to the caller: the server would read on until it had found enough records that match.
      const filter = allOf([
        { [policy.field]: policy.format === 'date' ? { $type: 'date' } : bounds },
        ...toFilters(index.conditions),
      ]);
      const options = {
        limit: AT_EACH_END,
        projection: projection([policy, ...policy.where].map(({ field }) => field)),
      };
      const sorts = (await target.isMultikey())
        ? [{}]
        : ([1, -1] as const).map((way) => ({ sort: { [policy.field]: way } }));
      const ends = await Promise.all(sorts.map((sort) => target.find(filter, { ...options, ...sort })));
      return ends.flat().map(toRecord);
    },

    async find({ collection: name }, id) {
      for (const $eq of await idsFor(connection, id)) {
        const found = await connection.on(name, (collection) => collection.findOne({ _id: { $eq } } as Document));
        if (found) return toRecord(found);
      }
      return undefined;
    },

    async isIndexed(name, field) {
      const indexes = await indexesOf(connection, name);
      return indexes.length === 0 || indexes.some(({ key, hidden }) => !hidden && Object.keys(key)[0] === field);
    },

    async *misfits(policy, fields) {
      if (policy.field.split('.')[0] === '_id') return;
      const options = { projection: projection(fields), batchSize: PAGE };
      const cursor = connection.db.collection(policy.collection).find(misfitFilter(policy), options);
      try {
        while (await connection.call(() => cursor.hasNext(), policy.collection)) {
          yield cursor.readBufferedDocuments().map(toRecord);
        }
      } finally {
        await cursor.close();
      }
    },

    async rewrite({ collection: name, field }, rewrites) {
      const scalar = pathsTo(field).map((path) => ({ [path]: { $not: { $type: 'array' } } }));
      const writes = rewrites.map(({ record, value }) => ({
        updateOne: {
          filter: allOf([
            { _id: { $eq: record.handle } },
            { [field]: { $eq: valueAt(record.data, field) } },
            ...scalar,
          ]),
          update: { $set: { [field]: value } },
        },
      }));
      return (await connection.on(name, (collection) => collection.bulkWrite(writes, { ordered: false })))
        .modifiedCount;
    },

    async checks({ ttls }) {
      if (ttls.length === 0) return [];
      const unasked: Finding = {
        code: 'not-checked',
        severity: 'info',
        collection: null,
        message: "This user may not ask whether the server's TTL monitor is on.",
        fix: 'If records are late, run it again as a user with the clusterMonitor role.',
      };
      return attempt('The TTL monitor', null, () =>
        checkMonitor(connection).catch(onCode(CODES.unauthorized, [unasked])),
      );
    },
  };
}
