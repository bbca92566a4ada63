// Deadline to handler, and what an archive costs a purge. Each purge runs in a process of its own, for its peak memory.

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import Database from 'better-sqlite3';
import { MongoClient } from 'mongodb';
import { shelflife } from 'shelflife';
import { startReplicaSet, startStandalone, withDatabase } from '../test/support/mongod.js';
import { node } from './support/command.js';
import { inTempDir, isWanted, quantile, scaled } from './support/measure.js';
import { onSchedule } from './support/traffic.js';

const PURGE = fileURLToPath(new URL('./support/purge.js', import.meta.url));
const DAY = 86_400_000;

const fieldsOf = (n) => ({
  user: `user-${(n * 7919) % 100_003}`,
  level: n % 5,
  text: Array.from({ length: 14 }, () => Math.random().toString(36).slice(2)).join(' '),
});

/** 100 records a second, each written 1.15 s before its deadline. Gives the p99 of deadline to handler. */
async function latency(store, write) {
  const shelf = shelflife({ store, policies: { codes: { expireAt: 'at' } } });
  const late = new Map();
  shelf.onExpire('codes', (records) => {
    for (const { id, deadline } of records) late.set(id, Date.now() - deadline);
  });
  await shelf.start();
  await write([Date.now()]);
  while (late.size === 0) await sleep(50);
  late.clear();
  const batches = 100;
  await onSchedule(batches, 50, () => write(Array.from({ length: 5 }, (_, n) => Date.now() + 1150 + n * 10)));
  while (late.size < batches * 5) await sleep(50);
  await shelf.close();
  return quantile([...late.values()], 0.99);
}

async function measure(report, { name, store, dir, write, fill, count, larger, goal }) {
  const ours = await latency(store, write);
  report({ name: `${name}: deadline to handler, p99`, unit: 'ms', ours, better: 'lower', goal: 250 });

  let round = 0;
  async function purge(records, archive) {
    const collection = `logs${round++}`;
    await fill(collection, records);
    const policy = { collection, expireAt: 'at', ...(archive && { archive: { dir } }) };
    const config = JSON.stringify({ store, policies: { [collection]: policy } });
    const result = JSON.parse((await node([PURGE, config])).stdout);
    if (result.removed !== records) throw new Error(`${name} removed ${result.removed} of ${records}.`);
    return { ...result, config, collection };
  }
  const [plain, archived] = [await purge(count, false), await purge(count, true)];
  const rate = { unit: 'records/s', better: 'higher' };
  report({
    ...rate,
    name: `${name}: purge with archive`,
    ours: archived.rate,
    peer: { name: 'plain', value: plain.rate },
    goal,
  });
  if (!larger) return;

  const peer = { name: 'the smaller', value: archived.memory };
  const { memory } = await purge(count * larger, true);
  report({ name: `${name}: peak memory, ${larger} times as many`, unit: 'MB', ours: memory, peer, better: 'lower' });
  const shelf = shelflife(JSON.parse(archived.config));
  const started = performance.now();
  const { restored } = await shelf.restore(archived.collection, { ttl: '1d' });
  report({ ...rate, name: `${name}: restore`, ours: restored / ((performance.now() - started) / 1000) });
  await shelf.close();
}

async function onSqlite(report, dir) {
  const db = new Database(join(dir, 'app.db'));
  db.pragma('journal_mode = WAL');
  const insert = (table, times) => {
    db.exec(`CREATE TABLE IF NOT EXISTS ${table} (id INTEGER PRIMARY KEY AUTOINCREMENT, at, user, level, text);
      CREATE INDEX IF NOT EXISTS ${table}_at ON ${table} (at); CREATE INDEX IF NOT EXISTS ${table}_user ON ${table} (user)`);
    const row = db.prepare(`INSERT INTO ${table} VALUES (NULL, @at, @user, @level, @text)`);
    db.transaction(() => times.map((at, n) => row.run({ at, ...fieldsOf(n) }))).immediate();
  };
  insert('codes', []);
  await measure(report, {
    name: 'SQLite',
    store: `sqlite:${db.name}`,
    dir,
    write: (times) => insert('codes', times),
    fill: (table, count) =>
      insert(
        table,
        Array.from({ length: count }, (_, n) => Date.now() - DAY - n),
      ),
    count: scaled(100_000),
    larger: 10,
  }).finally(() => db.close());
}

async function onMongodb(report, dir, name, server, larger) {
  const store = withDatabase(server.url, 'bench');
  const client = new MongoClient(store);
  const db = client.db();
  const insert = (collection, times) =>
    db.collection(collection).insertMany(times.map((at, n) => ({ at: new Date(at), ...fieldsOf(n) })));
  async function fill(collection, count) {
    await insert(
      collection,
      Array.from({ length: count }, (_, n) => Date.now() - DAY - n),
    );
    await db.collection(collection).createIndexes([{ key: { at: 1 } }, { key: { user: 1 } }]);
  }
  try {
    await db.createCollection('codes');
    const count = scaled(server.emulated ? 10_000 : 100_000);
    await measure(report, {
      name,
      store,
      dir: join(dir, name),
      write: (times) => insert('codes', times),
      fill,
      count,
      larger,
      goal: 1 / 3,
    });
  } finally {
    await client.close();
    await server.close();
  }
}

export default (report) =>
  inTempDir(async (dir) => {
    if (isWanted('sqlite')) await onSqlite(report, dir);
    if (isWanted('replica set')) await onMongodb(report, dir, 'MongoDB', await startReplicaSet(), 10);
    if (isWanted('standalone')) await onMongodb(report, dir, 'Standalone MongoDB', await startStandalone());
  });
