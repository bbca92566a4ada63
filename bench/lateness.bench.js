// Deadline to deletion, with `shelflife run` in its own process and this one writing. The database itself tells when
// each record went: MongoDB in a change stream, and SQLite in a trigger.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import Database from 'better-sqlite3';
import { MongoClient } from 'mongodb';
import { startReplicaSet, withDatabase } from '../test/support/mongod.js';

const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const SECONDS = 10;
const p99 = (values) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * 0.99) - 1];

async function withWorker(config, work) {
  const cwd = mkdtempSync(join(tmpdir(), 'shelflife-bench-'));
  writeFileSync(join(cwd, 'shelflife.json'), JSON.stringify(config));
  const worker = spawn(process.execPath, [MAIN, 'run', '--yes'], { cwd, stdio: ['ignore', 'pipe', 'inherit'] });
  try {
    let log = '';
    worker.stdout.on('data', (text) => (log += text));
    while (log.split('"held":true').length <= Object.keys(config.policies).length) await sleep(50);
    await sleep(1500);
    return await work();
  } finally {
    worker.kill();
    await once(worker, 'close');
    rmSync(cwd, { recursive: true });
  }
}

/** Writes 100 records a second, each with `lifetime()` to live, and gives the p99 of how late they went. */
async function traffic({ write, gone }, lifetime, seconds = SECONDS) {
  const due = new Map();
  const started = Date.now();
  for (let batch = 0; batch < seconds * 20; batch++) {
    await sleep(Math.max(0, started + batch * 50 - Date.now()));
    const records = Array.from({ length: 5 }, (_, n) => ({
      id: `${started}-${batch}-${n}`,
      at: Date.now() + lifetime() + n * 10,
    }));
    await write(records);
    // A record that was written already expired is late from when it was written.
    for (const { id, at } of records) due.set(id, { at, from: Math.max(at, Date.now()) });
  }
  let times = gone();
  while (![...due.keys()].every((id) => times.has(id))) times = await sleep(200).then(gone);
  if ([...due].some(([id, { at }]) => times.get(id) < at)) throw new Error('A record went early.');
  return p99([...due].map(([id, { from }]) => times.get(id) - from));
}

const AHEAD = () => 1150;
const BACK_DATED = () => -60_000;

async function onSqlite(report) {
  const dir = mkdtempSync(join(tmpdir(), 'shelflife-bench-'));
  const db = new Database(join(dir, 'app.db'));
  db.pragma('journal_mode = WAL');
  db.exec('CREATE TABLE gone (id TEXT, at REAL)');
  const gone = () => new Map(db.prepare('SELECT id, at FROM gone').raw().all());
  const table = (name, toStored) => {
    db.exec(`CREATE TABLE ${name} (id TEXT PRIMARY KEY, at);
      CREATE TRIGGER ${name}_gone AFTER DELETE ON ${name} BEGIN INSERT INTO gone VALUES (old.id, round(unixepoch('subsec') * 1000)); END`);
    const insert = db.prepare(`INSERT INTO ${name} VALUES (?, ?)`);
    return {
      gone,
      write: db.transaction((records) => records.map(({ id, at }) => insert.run(id, toStored(at)))).immediate,
    };
  };
  const [codes, texts] = [table('codes', (at) => at), table('texts', (at) => new Date(at).toISOString())];
  texts.write(Array.from({ length: 200_000 }, (_, n) => ({ id: `live${n}`, at: Date.now() + 3_600_000 + n })));

  const row = (name, ours, goal) => report({ name: `SQLite, p99, ${name}`, unit: 'ms', ours, better: 'lower', goal });
  const store = `sqlite:${db.name}`;
  await withWorker({ store, policies: { codes: { expireAt: 'at' } } }, async () => {
    row('written 1.15 s ahead', await traffic(codes, AHEAD), 100);
    row('written already expired', await traffic(codes, BACK_DATED, 5), 1200);
  });
  await withWorker({ store, policies: { texts: { expireAt: 'at', format: 'iso' } } }, async () => {
    row('ISO text among 200,000 live', await traffic(texts, AHEAD), 100);
  });
  db.close();
  rmSync(dir, { recursive: true });
}

async function onMongodb(report, client, store) {
  const db = client.db('bench');
  const set = (parameters) => client.db('admin').command({ setParameter: 1, ...parameters });
  const times = new Map();
  const changes = db.watch([{ $match: { operationType: 'delete' } }]);
  changes.on('change', ({ documentKey, wallTime }) => times.set(documentKey._id, wallTime.getTime()));
  const collection = async (name, index) => {
    await db.collection(name).createIndex({ at: 1 }, index);
    const write = (records) =>
      db.collection(name).insertMany(records.map(({ id, at }) => ({ _id: id, at: new Date(at) })));
    return { write, gone: () => times };
  };
  const [codes, native] = [await collection('codes', {}), await collection('native', { expireAfterSeconds: 0 })];

  const operations = async () =>
    Object.values((await db.command({ serverStatus: 1 })).opcounters).reduce((a, b) => a + Number(b), 0);
  const idle = async () => {
    const before = await operations();
    await sleep(5000);
    return ((await operations()) - before - 1) / 5;
  };
  const [ahead, backDated] = await withWorker({ store, policies: { codes: { expireAt: 'at' } } }, async () => [
    await traffic(codes, AHEAD),
    await traffic(codes, BACK_DATED, 5),
  ]);

  // A whole minute of traffic, so that every phase of the monitor's cycle is met.
  await set({ ttlMonitorEnabled: true });
  const byDefault = await traffic(native, AHEAD, 60);
  await set({ ttlMonitorSleepSecs: 1 });
  await traffic(native, BACK_DATED, 0.05);
  const atMinimum = await traffic(native, AHEAD);
  await set({ ttlMonitorEnabled: false });
  await changes.close();

  const row = { name: 'MongoDB, p99, written 1.15 s ahead', unit: 'ms', ours: ahead, better: 'lower' };
  report({ ...row, goal: 100 });
  report({ ...row, peer: { name: 'TTL monitor', value: byDefault }, goal: 2 });
  report({ ...row, peer: { name: 'TTL monitor at 1 s', value: atMinimum }, goal: 2 });
  report({ ...row, name: 'MongoDB, p99, written already expired', ours: backDated, goal: 1200 });

  const background = await idle();
  for (const count of [1, 50]) {
    const policies = Object.fromEntries(
      Array.from({ length: count }, (_, n) => [`p${n}`, { collection: 'codes', expireAt: 'at' }]),
    );
    const ours = ((await withWorker({ store, policies }, idle)) - background) / count;
    report({ name: `MongoDB, idle worker with ${count}: each policy`, unit: 'queries/s', ours, better: 'lower' });
  }
}

export default async function run(report) {
  await onSqlite(report);
  const server = await startReplicaSet();
  const client = new MongoClient(server.url);
  try {
    await onMongodb(report, client, withDatabase(server.url, 'bench'));
  } finally {
    await client.close();
    await server.close();
  }
}
