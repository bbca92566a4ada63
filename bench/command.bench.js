// What the command costs beyond the deleting: starting up, and having many policies.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import Database from 'better-sqlite3';
import { MongoClient } from 'mongodb';
import { startReplicaSet, withDatabase } from '../test/support/mongod.js';

const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

function median(times, args, cwd) {
  const took = Array.from({ length: times }, () => {
    const started = performance.now();
    execFileSync(process.execPath, args, { cwd, stdio: 'pipe' });
    return performance.now() - started;
  });
  return took.sort((a, b) => a - b)[times >> 1];
}

/** Each policy has its own indexed collection, with 10 expired and 10 live records. The sweep is its first. */
async function manyPolicies(report, cwd, title, seed) {
  const took = {};
  for (const count of [1, 50, 500]) {
    const names = Array.from({ length: count }, (_, n) => `of${count}_${n}`);
    const times = Array.from({ length: 20 }, (_, n) => Date.now() + (n - 9.5) * 3_600_000);
    const policies = Object.fromEntries(names.map((name) => [name, { expireAt: 'at' }]));
    writeFileSync(join(cwd, 'shelflife.json'), JSON.stringify({ store: await seed(names, times), policies }));
    took[count] = median(1, [MAIN, 'sweep'], cwd);
  }
  const row = { unit: 'ms', better: 'lower' };
  report({ ...row, name: `${title}, sweep with 1 policy`, ours: took[1] });
  for (const count of [50, 500]) {
    report({ ...row, name: `${title}, each further policy of ${count}`, ours: (took[count] - took[1]) / (count - 1) });
  }
}

export default async function run(report) {
  const cwd = mkdtempSync(join(tmpdir(), 'shelflife-bench-'));
  report({ name: 'shelflife --help', unit: 'ms', better: 'lower', ours: median(11, [MAIN, '--help']), goal: 150 });
  report({ name: 'node, doing nothing', unit: 'ms', better: 'lower', ours: median(11, ['-e', '']) });

  await manyPolicies(report, cwd, 'SQLite', (names, times) => {
    const db = new Database(join(cwd, `${names.length}.db`));
    db.pragma('journal_mode = WAL');
    const table = (name) =>
      `CREATE TABLE ${name} (at); CREATE INDEX ${name}_at ON ${name} (at); INSERT INTO ${name} VALUES (${times.join('),(')});`;
    db.exec(`BEGIN; ${names.map(table).join('')} COMMIT`).close();
    return `sqlite:${db.name}`;
  });

  const server = await startReplicaSet();
  const client = new MongoClient(server.url);
  try {
    await manyPolicies(report, cwd, 'MongoDB', async (names, times) => {
      const db = client.db(`of${names.length}`);
      for (const name of names) {
        await db.collection(name).createIndex({ at: 1 });
        await db.collection(name).insertMany(times.map((at) => ({ at: new Date(at) })));
      }
      return withDatabase(server.url, db.databaseName);
    });
  } finally {
    await client.close();
    await server.close();
    rmSync(cwd, { recursive: true });
  }
}
