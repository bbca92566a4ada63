// Many policies, each on a collection of its own: the command's sweep, and the worker's lateness.
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { withDatabase } from '../test/support/mongod.js';
import { inOplog, runMonitor, withServer } from './support/collections.js';
import { sweepByCommand, withWorker } from './support/command.js';
import { inTempDir, isWanted, scaled } from './support/measure.js';
import { AHEAD, mongodbCollections, sqliteTables, traffic } from './support/traffic.js';

const COUNTS = [scaled(50), scaled(500)];
const namesOf = (count) => Array.from({ length: count }, (_, n) => `c${n}`);

/** Gives each collection 10 expired and 10 live records. */
async function fill(names, { write }) {
  const records = Array.from({ length: 20 }, (_, n) => ({ id: `old${n}`, at: Date.now() + (n - 9.5) * 3_600_000 }));
  for (const turn of names.keys()) await write(records, turn);
}

async function measure(report, title, store, names, collections, monitor) {
  const config = { store, policies: Object.fromEntries(names.map((name) => [name, { expireAt: 'at' }])) };
  const row = (what, ours, value, goal) => {
    const peer = value && { name: 'TTL monitor at 1 s', value };
    report({ name: `${title}, ${names.length} policies: ${what}`, unit: 'ms', ours, peer, better: 'lower', goal });
  };
  await fill(names, collections);
  row('first sweep by the command', (await sweepByCommand(config, names.length * 10)).took, monitor?.took);
  row('next sweep, with nothing due', (await sweepByCommand(config, 0)).took);
  const late = await withWorker(config, () => traffic(collections, AHEAD));
  row('lateness p99', late, monitor?.late, monitor ? 2 : 100);
}

async function onSqlite(report, dir, names) {
  const db = new Database(join(dir, 'app.db'));
  db.pragma('journal_mode = WAL');
  await measure(report, 'SQLite', `sqlite:${db.name}`, names, sqliteTables(db, names));
  db.close();
}

async function onMongodb(report, client, url, names) {
  const [db, other] = [client.db(`ours${names.length}`), client.db(`native${names.length}`)];
  const [ours, native] = await Promise.all([
    mongodbCollections(db, names),
    mongodbCollections(other, names, { expireAfterSeconds: 0 }),
  ]);
  await fill(names, native);
  const deleted = async () => (await db.admin().serverStatus()).metrics.ttl.deletedDocuments;
  const due = (await deleted()) + names.length * 10;
  const { span: took } = await inOplog(db, () => runMonitor(db, async () => (await deleted()) >= due));
  let late;
  await runMonitor(db, async () => (late = await traffic(native, AHEAD)));
  await measure(report, 'MongoDB', withDatabase(url, db.databaseName), names, ours, { took, late });
}

export default async function run(report) {
  for (const count of isWanted('sqlite') ? COUNTS : []) await inTempDir((dir) => onSqlite(report, dir, namesOf(count)));
  if (!isWanted('mongodb')) return;
  await withServer(async ({ client }, url) => {
    for (const count of COUNTS) await onMongodb(report, client, url, namesOf(count));
  });
}
