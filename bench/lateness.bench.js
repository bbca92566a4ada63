// Deadline to deletion, with `shelflife run` in its own process and this one writing.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { withServer } from './support/collections.js';
import { withWorker } from './support/command.js';
import { inTempDir, isWanted } from './support/measure.js';
import { AHEAD, BACK_DATED, mongodbCollections, sqliteTables, traffic } from './support/traffic.js';

async function onSqlite(report, dir) {
  const db = new Database(join(dir, 'app.db'));
  db.pragma('journal_mode = WAL');
  const codes = sqliteTables(db, ['codes']);
  const texts = sqliteTables(db, ['texts'], (at) => new Date(at).toISOString());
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
}

async function onMongodb(report, db, store) {
  const set = (parameters) => db.admin().command({ setParameter: 1, ...parameters });
  const codes = await mongodbCollections(db, ['codes']);
  const native = await mongodbCollections(db, ['native'], { expireAfterSeconds: 0 });
  const [ahead, backDated] = await withWorker({ store, policies: { codes: { expireAt: 'at' } } }, async () => [
    await traffic(codes, AHEAD),
    await traffic(codes, BACK_DATED, 5),
  ]);

  await set({ ttlMonitorEnabled: true });
  const atMinimum = await traffic(native, AHEAD);
  // A whole minute of traffic, so that every phase of the monitor's cycle is met.
  await set({ ttlMonitorSleepSecs: 60 });
  const byDefault = await traffic(native, AHEAD, 60);
  await set({ ttlMonitorEnabled: false });

  const row = { name: 'MongoDB, p99, written 1.15 s ahead', unit: 'ms', ours: ahead, better: 'lower' };
  report({ ...row, goal: 100 });
  report({ ...row, peer: { name: 'TTL monitor', value: byDefault }, goal: 2 });
  report({ ...row, peer: { name: 'TTL monitor at 1 s', value: atMinimum }, goal: 2 });
  report({ ...row, name: 'MongoDB, p99, written already expired', ours: backDated, goal: 1200 });

  const operations = async () =>
    Object.values((await db.command({ serverStatus: 1 })).opcounters).reduce((a, b) => a + Number(b), 0);
  const idle = async () => {
    const before = await operations();
    await sleep(5000);
    return ((await operations()) - before - 1) / 5;
  };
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
  if (isWanted('sqlite')) await inTempDir((dir) => onSqlite(report, dir));
  if (isWanted('mongodb')) await withServer((db, url) => onMongodb(report, db, url));
}
