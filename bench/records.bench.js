// records() on SQLite beside Keyv and beside bare prepared statements. All use a write-ahead log with the driver's
// default `synchronous`, so a write is equally durable in each.
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import KeyvSqlite from '@keyv/sqlite';
import Database from 'better-sqlite3';
import Keyv from 'keyv';
import { shelflife } from 'shelflife';
import { sqlite } from 'shelflife/sqlite';
import { inTempDir, median } from './support/measure.js';

const HOUR = 3_600_000;
const ROUNDS = 5;

const SMALL = { code: '493817', attempts: 0, to: 'someone' };
const LARGE = Array.from({ length: 200 }, (_, n) => ({ n, text: 'x'.repeat(80) }));
const randomId = () => randomBytes(16).toString('hex');

const SIZES = [
  { label: 'numbered ids', count: 4000, value: SMALL, idOf: (n) => String(1e9 + n), goals: [1.5, 5, 4] },
  { label: 'random ids', count: 4000, value: SMALL, idOf: randomId, goals: [1.5, 5, 4] },
  { label: '20 kB', count: 300, value: LARGE, idOf: randomId },
];

function openWal(path) {
  const db = new Database(path);
  db.pragma('journal_mode = WAL');
  return db;
}

function onShelf(source) {
  const shelf = shelflife({ store: sqlite(source), policies: { codes: { expireAt: 'expiresAt' } } });
  const codes = shelf.records('codes');
  return {
    set: (id, value) => codes.set(id, value, { ttl: '1h' }),
    get: (id) => codes.get(id),
    close: () => shelf.close().then(() => source.close?.()),
  };
}

const CLIENTS = {
  path: onShelf,
  'own connection': (path) => onShelf(openWal(path)),
  Keyv(path) {
    const keyv = new Keyv(new KeyvSqlite({ uri: `sqlite://${path}`, wal: true }));
    return { set: (id, value) => keyv.set(id, value, HOUR), get: (id) => keyv.get(id), close: () => keyv.disconnect() };
  },
  'bare SQL'(path) {
    const db = openWal(path);
    db.exec('CREATE TABLE codes (id TEXT PRIMARY KEY, at INTEGER, value TEXT); CREATE INDEX codes_at ON codes (at)');
    const write = db.prepare('REPLACE INTO codes VALUES (?, ?, ?)');
    const read = db.prepare('SELECT value FROM codes WHERE id = ? AND at > ?').pluck();
    return {
      set: async (id, value) => write.run(id, Date.now() + HOUR, JSON.stringify(value)),
      get: async (id) => JSON.parse(read.get(id, Date.now())),
      close: () => db.close(),
    };
  },
};

const WORKLOADS = {
  async 'awaited set'(client, ids, value) {
    for (const id of ids) await client.set(id, value);
  },
  async '100 concurrent sets'(client, ids, value) {
    for (let start = 0; start < ids.length; start += 100) {
      await Promise.all(ids.slice(start, start + 100).map((id) => client.set(`${id}+`, value)));
    }
  },
  async get(client, ids) {
    for (const id of ids) if ((await client.get(id)) === undefined) throw new Error(`${id} is missing.`);
  },
};

async function compare(report, dir, { label, count, value, idOf, goals = [] }) {
  const clients = Object.entries(CLIENTS).map(([name, open]) => [name, open(join(dir, `${name}.db`))]);
  const rates = {};
  for (let round = 0; round < ROUNDS; round++) {
    const ids = Array.from({ length: count }, (_, n) => idOf(round * count + n));
    for (const [workload, work] of Object.entries(WORKLOADS)) {
      for (const [name, client] of clients) {
        const started = performance.now();
        await work(client, ids, value);
        rates[`${workload} ${name}`] ??= [];
        rates[`${workload} ${name}`].push((count / (performance.now() - started)) * 1000);
      }
    }
  }
  for (const [, client] of clients) await client.close();

  for (const [place, workload] of Object.keys(WORKLOADS).entries()) {
    const row = (source, name, goal) =>
      report({
        name: `${workload}, ${label}, ${source}`,
        unit: '/s',
        ours: median(rates[`${workload} ${source}`]),
        peer: { name, value: median(rates[`${workload} ${name}`]) },
        better: 'higher',
        goal,
      });
    row('path', 'Keyv', goals[place]);
    row('path', 'bare SQL');
    row('own connection', 'Keyv');
  }
}

export default async function run(report) {
  for (const size of SIZES) await inTempDir((dir) => compare(report, dir, size));
}
