import { join } from 'node:path';
import Database from 'better-sqlite3';
import { MongoClient } from 'mongodb';
import { shelflife } from 'shelflife';
import { mongodb } from 'shelflife/mongodb';
import { sqlite } from 'shelflife/sqlite';
import { startStandalone } from '../test/support/mongod.js';
import { inTempDir, inTurns, inWords, scaled } from './support/measure.js';

const POLICIES = { sessions: { expireAt: 'expiresAt' } };

/** The median time on each of two stores, taking turns. */
async function compare(report, name, size, stores, policies, expected) {
  const shelves = stores.map((store) => shelflife({ store, policies }));
  const examine = async (shelf) => {
    const { findings } = await shelf.doctor();
    if (!findings.some(({ code }) => code === expected)) throw new Error(`${name}: doctor did not find ${expected}.`);
  };
  const [small, large] = await inTurns(shelves, examine, { rounds: 5 });
  await Promise.all(shelves.map((shelf) => shelf.close()));
  const peer = { name: `on ${inWords(size)}`, value: small };
  report({
    name: `${name}, ${inWords(size * 10)} records`,
    unit: 'ms',
    ours: large,
    peer,
    better: 'lower',
    goal: 0.67,
  });
}

async function onSqlite(report, dir) {
  const size = scaled(200_000);
  const files = [size, size * 10].map((rows) => {
    const db = new Database(join(dir, `${rows}.db`));
    db.exec(`CREATE TABLE sessions AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${rows})
      SELECT CASE WHEN i % 50 THEN ${Date.now()} - i * 1000 - 9e7 ELSE 'soon' END AS expiresAt, hex(randomblob(16)) AS token FROM n`);
    return db;
  });
  const stores = () => files.map((db) => sqlite(db));
  try {
    await compare(report, 'SQLite, no config', size, stores(), {}, 'no-rule');
    for (const db of files) db.exec('CREATE INDEX by_time ON sessions (expiresAt)');
    await compare(report, 'SQLite, a policy', size, stores(), POLICIES, 'wrong-type');
  } finally {
    for (const db of files) db.close();
  }
}

async function onMongodb(report) {
  const size = scaled(25_000);
  const server = await startStandalone();
  const client = await new MongoClient(server.url).connect();
  try {
    const dbs = [];
    for (const count of [size, size * 10]) {
      const db = client.db(`doctor_${count}`);
      const expiresAt = {
        $cond: [{ $mod: ['$n', 10] }, { $subtract: ['$$NOW', { $multiply: ['$n', 60_000] }] }, 'soon'],
      };
      const fill = [{ $documents: [{ n: { $range: [0, count] } }] }, { $unwind: '$n' }, { $set: { expiresAt } }];
      await db.aggregate([...fill, { $out: 'sessions' }]).toArray();
      dbs.push(db);
    }
    const stores = () => dbs.map((db) => mongodb(db));
    await compare(report, 'MongoDB, no rule', size, stores(), {}, 'no-rule');
    for (const db of dbs) await db.collection('sessions').createIndex({ expiresAt: 1 }, { expireAfterSeconds: 0 });
    await compare(report, 'MongoDB, a TTL index', size, stores(), {}, 'wrong-type');
    await compare(report, 'MongoDB, a policy', size, stores(), POLICIES, 'policy-held');
  } finally {
    await client.close();
    await server.close();
  }
}

export default async function run(report) {
  await inTempDir((dir) => onSqlite(report, dir));
  await onMongodb(report);
}
