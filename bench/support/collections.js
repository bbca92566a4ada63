import { setTimeout as sleep } from 'node:timers/promises';
import { MongoClient } from 'mongodb';
import { startReplicaSet, withDatabase } from '../../test/support/mongod.js';

const DAY = 86_400_000;

/** Runs `work(db, url)` on a one-node replica set of its own. */
export async function withServer(work) {
  const server = await startReplicaSet({ args: ['--setParameter', 'ttlMonitorSleepSecs=1', '--syncdelay', '600'] });
  const url = withDatabase(server.url, 'bench');
  const client = new MongoClient(url);
  if (server.emulated) console.log('mongod runs under qemu: only the ratios carry over.');
  try {
    return await work(client.db(), url);
  } finally {
    await client.close();
    await server.close();
  }
}

/** A deadline a week ago for the first `expired` documents, and in a week for the others. */
export const deadlineOf = (n, expired) => new Date(Date.now() - (Date.now() % DAY) + (n < expired ? -7 : 7) * DAY + n);

/** Or what is measured next would pay for writing all that came before to the disk. */
const flush = (db) => db.admin().command({ fsync: 1 });

/** Fills a collection with documents of about 250 bytes, which have two indexes beside the one on `_id`. */
export async function seed(db, name, { count, expired = count, time = (date) => date, bytes = 160, index = {} }) {
  const collection = db.collection(name);
  await collection.drop();
  const body = 'x'.repeat(bytes);
  for (let first = 0; first < count; first += 5000) {
    const documents = Array.from({ length: Math.min(5000, count - first) }, (_, offset) => {
      const n = first + offset;
      const level = n % 10 === 0 ? 'debug' : 'info';
      return { at: time(deadlineOf(n, expired), n), user: (n * 7919) % 10_007, level, body };
    });
    await collection.insertMany(documents);
  }
  const { key = { at: 1 }, ...options } = index;
  await collection.createIndexes([{ key: { user: 1 } }, { key, ...options }]);
  await flush(db);
  return collection;
}

/** What `work` adds to the oplog for the collections of `db`: its bytes, and the milliseconds from first to last. */
export async function inOplog(db, work) {
  const oplog = db.client.db('local').collection('oplog.rs');
  const { ts } = await oplog.findOne({}, { sort: { $natural: -1 } });
  const result = await work();
  const [written] = await oplog
    .aggregate([
      { $match: { ts: { $gt: ts }, op: { $ne: 'n' } } },
      {
        $group: { _id: 0, bytes: { $sum: { $bsonSize: '$$ROOT' } }, first: { $min: '$wall' }, last: { $max: '$wall' } },
      },
    ])
    .toArray();
  return { result, bytes: written.bytes, span: written.last - written.first };
}

/** Lets the TTL monitor run until `isDone()`. */
export async function runMonitor(db, isDone) {
  const enable = (ttlMonitorEnabled) => db.admin().command({ setParameter: 1, ttlMonitorEnabled });
  await enable(true);
  while (!(await isDone())) await sleep(200);
  await enable(false);
}

/** Has the TTL monitor remove `due` documents. Its time runs from its first delete to its last: waking is free. */
export async function byMonitor(db, collection, due) {
  const left = (await collection.estimatedDocumentCount()) - due;
  const isDone = async () => (await collection.estimatedDocumentCount()) <= left;
  const { bytes, span } = await inOplog(db, () => runMonitor(db, isDone));
  await flush(db);
  return { bytes, took: span };
}
