// Dropping a partition beside deleting its records, and shelf.partitioned() beside one plain collection.
import Database from 'better-sqlite3';
import { shelflife } from 'shelflife';
import { mongodb } from 'shelflife/mongodb';
import { byMonitor, deadlineOf, inOplog, runMonitor, seed, withServer } from './support/collections.js';
import { inTempDir, inTurns, isWanted, scaled, timed } from './support/measure.js';
import { seed as seedFile } from './support/tables.js';

const DAY = 86_400_000;
const OLD = 'logs_20200101';
const policies = { logs: { partitions: 'logs_{yyyy}{MM}{dd}', keep: '40d' } };

/** The milliseconds of a whole sweep that removes `count` records. */
async function sweep(store, count) {
  const shelf = shelflife({ store, policies });
  const { result, took } = await timed(() => shelf.sweep({ approve: true }));
  await shelf.close();
  if (result.removed !== count) throw new Error(`${result.removed} records went, not ${count}.`);
  return took;
}

/** The monitor drops whole buckets. It is timed by its own pass, as these may be a single write. */
async function timeSeries(db, count) {
  const series = await db.createCollection('series', { timeseries: { timeField: 'at' }, expireAfterSeconds: 60 });
  for (let first = 0; first < count; first += 10_000) {
    const length = Math.min(10_000, count - first);
    await series.insertMany(
      Array.from({ length }, (_, n) => ({ at: deadlineOf(first + n, count), user: n })),
      { ordered: false },
    );
  }
  await db.admin().command({ setParameter: 1, logComponentVerbosity: { index: { verbosity: 1 } } });
  await runMonitor(db, async () => (await series.findOne()) === null);
  const { log } = await db.admin().command({ getLog: 'global' });
  const passes = log
    .map((line) => JSON.parse(line).attr)
    .filter((attr) => attr?.numDeleted > 0 && /series/.test(attr.namespace));
  return passes.reduce((sum, { durationMillis }) => sum + durationMillis, 0);
}

async function dropOnMongodb(db, report) {
  const count = scaled(200_000);
  await seed(db, OLD, { count: 10 });
  await sweep(mongodb(db), 10);
  const [native] = await Promise.all([
    seed(db, 'events', { count, index: { expireAfterSeconds: 0 } }),
    seed(db, OLD, { count }),
  ]);
  const monitor = await byMonitor(db, native, count);
  const { result: took, bytes } = await inOplog(db, () => sweep(mongodb(db), count));
  const row = { name: `MongoDB, expiring ${count} documents`, unit: 'ms', ours: took, better: 'lower' };
  report({ ...row, peer: { name: 'TTL monitor', value: monitor.took }, goal: 200 });
  report({ ...row, peer: { name: 'time-series collection', value: await timeSeries(db, count) } });
  report({ ...row, unit: 'oplog bytes', ours: bytes, peer: { name: 'TTL monitor', value: monitor.bytes }, goal: 100 });
}

async function dropOnSqlite(dir, report) {
  const rows = scaled(1_000_000);
  // Once unmeasured, so that loading code is not counted.
  new Database(`${dir}/small.db`).exec(`CREATE TABLE ${OLD} (n)`).close();
  await sweep(`sqlite:${dir}/small.db`, 0);
  const copy = seedFile(dir, { rows, expired: rows, indexes: ['expires_at', 'token'] });
  const other = new Database(copy());
  const peer = await timed(() => other.prepare('DELETE FROM events WHERE expires_at <= ?').run(Date.now()));
  other.close();
  const path = copy();
  new Database(path).exec(`ALTER TABLE events RENAME TO ${OLD}`).close();
  const row = { name: `SQLite, expiring ${rows} rows`, unit: 'ms', better: 'lower', goal: 20 };
  report({ ...row, ours: await sweep(`sqlite:${path}`, rows), peer: { name: 'one DELETE', value: peer.took } });
}

async function compareCalls(title, report, calls, sides) {
  const ids = sides.map(() => []);
  const record = (n) => ({ user: n, level: 'info', body: 'x'.repeat(160) });
  const verbs = {
    insert: async (side, n) => ids[side].push(await sides[side].insert(record(n), { at: Date.now() - (n % 30) * DAY })),
    get: async (side, n) => (await sides[side].get(ids[side][(n * 7919) % calls])).user,
  };
  for (const [verb, call] of Object.entries(verbs)) {
    const [ours, value] = (await inTurns([0, 1], call, { rounds: calls })).map((took) => 1000 / took);
    const peer = { name: sides[1].name, value };
    report({ name: `${title}, 30 partitions: ${verb}`, unit: 'calls/s', ours, peer, better: 'higher', goal: 0.9 });
  }
}

async function callsOnMongodb(db, report) {
  const shelf = shelflife({ store: mongodb(db), policies });
  const single = db.collection('single');
  await compareCalls('MongoDB', report, 1500, [
    shelf.partitioned('logs'),
    {
      name: 'one collection, bare driver',
      insert: async (record) => (await single.insertOne(record)).insertedId,
      get: (_id) => single.findOne({ _id }),
    },
  ]);
  await shelf.close();
}

async function callsOnSqlite(dir, report) {
  const yearly = { partitions: 'single_{yyyy}', keep: '40d' };
  const shelf = shelflife({ store: `sqlite:${dir}/calls.db`, policies: { ...policies, yearly } });
  const single = shelf.partitioned('yearly');
  const peer = { ...single, name: 'one table', insert: (record) => single.insert(record) };
  await compareCalls('SQLite', report, 10_000, [shelf.partitioned('logs'), peer]);
  await shelf.close();
}

export default async function run(report) {
  if (isWanted('sqlite drop')) await inTempDir((dir) => dropOnSqlite(dir, report));
  if (isWanted('sqlite calls')) await inTempDir((dir) => callsOnSqlite(dir, report));
  if (isWanted('mongodb drop')) await withServer((db) => dropOnMongodb(db, report));
  if (isWanted('mongodb calls')) await withServer((db) => callsOnMongodb(db, report));
}
