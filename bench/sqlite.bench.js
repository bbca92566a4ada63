// Backlogs in an application's own table, while another process writes to the same file.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setImmediate, setTimeout } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { shelflife } from 'shelflife';
import { sqlite } from 'shelflife/sqlite';
import { sweepByCommand } from './support/command.js';
import { inTempDir, inWords, isWanted, scaled } from './support/measure.js';
import { seed } from './support/tables.js';

const MILLION = scaled(1_000_000);

const CASES = [
  { name: 'indexed', rows: MILLION, expired: MILLION, indexes: ['expires_at'], peers: true },
  { name: 'random keys', rows: MILLION / 5, expired: MILLION / 5, indexes: ['expires_at', 'token'], peers: true },
  { name: 'no index yet', rows: MILLION * 1.02, expired: MILLION },
  { name: 'ISO text', rows: MILLION / 4, expired: MILLION / 4, indexes: ['expires_at'], iso: true },
  { name: 'rollback journal', rows: MILLION / 4, expired: MILLION / 4, indexes: ['expires_at'], journal: 'DELETE' },
  { name: 'own connection', rows: MILLION / 4, expired: MILLION / 4, indexes: ['expires_at'], borrowed: true },
  { name: 'selective where', rows: MILLION, expired: MILLION, where: { level: 'debug' }, again: true },
  { name: 'almost all live', rows: MILLION, expired: 100, again: true },
];

/** Times `remove`, and watches this event loop and the other process meanwhile. */
async function observe(path, remove) {
  const writer = fork(new URL('./support/other-writer.js', import.meta.url), [path]);
  await once(writer, 'message');
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  await setTimeout(5);
  const started = performance.now();
  const removed = await remove();
  const took = performance.now() - started;
  await setTimeout(5);
  delay.disable();
  writer.send('stop');
  const [[waited]] = await Promise.all([once(writer, 'message'), once(writer, 'exit')]);
  return { removed, took, rate: (removed / took) * 1000, loop: delay.max / 1e6, writer: waited };
}

const PEERS = {
  'one DELETE': (db) => db.prepare('DELETE FROM events WHERE expires_at <= ?').run(Date.now()).changes,
  async 'loop of 500'(db) {
    const batch = db.prepare('DELETE FROM events WHERE id IN (SELECT id FROM events WHERE expires_at <= ? LIMIT 500)');
    for (let removed = 0; ; await setImmediate()) {
      const { changes } = batch.run(Date.now());
      if (changes === 0) return removed;
      removed += changes;
    }
  },
};

async function runCase(report, dir, { name, peers, borrowed, again, where, ...table }) {
  const copy = seed(dir, table);
  const path = copy();
  const db = borrowed ? new Database(path) : undefined;
  const policy = { expireAt: 'expires_at', format: table.iso ? 'iso' : 'millis', where };
  const shelf = shelflife({ store: sqlite(db ?? path), policies: { events: policy } });
  const sweep = async () => (await shelf.sweep({ approve: true })).removed;
  const ours = await observe(path, sweep);
  const later = again && (await observe(path, sweep));
  await shelf.close();
  db?.close();
  const due = Math.floor(table.expired / (where ? 20 : 1));
  if (ours.removed !== due) throw new Error(`${name}: ${ours.removed} rows went, not ${due}.`);

  const row = (what, unit, figure, more) =>
    report({ name: `${name}: ${what}`, unit, ours: figure, better: unit === 'ms' ? 'lower' : 'higher', ...more });
  row('event loop blocked', 'ms', ours.loop, { goal: 50 });
  row('other writer blocked', 'ms', ours.writer, { goal: 50 });
  if (later) {
    row('first sweep, with its index', 'ms', ours.took);
    row('next sweep', 'ms', later.took);
  } else if (!peers) {
    row('rate', 'rows/s', ours.rate);
  }
  for (const [peerName, remove] of Object.entries(peers ? PEERS : {})) {
    const other = new Database(copy());
    const peer = await observe(path, () => remove(other));
    other.close();
    row('rate', 'rows/s', ours.rate, { peer: { name: peerName, value: peer.rate } });
    row('other writer blocked', 'ms', ours.writer, { peer: { name: peerName, value: peer.writer } });
  }
}

async function byCommand(report, dir, rows) {
  const store = `sqlite:${seed(dir, { rows, expired: rows })()}`;
  const { took, memory } = await sweepByCommand({ store, policies: { events: { expireAt: 'expires_at' } } }, rows);
  const name = `command, ${inWords(rows)} rows`;
  report({ name: `${name}: rate`, unit: 'rows/s', ours: (rows / took) * 1000, better: 'higher' });
  report({ name: `${name}: memory`, unit: 'MB', ours: memory, better: 'lower', goal: 150 });
}

export default async function run(report) {
  for (const one of CASES) if (isWanted(one.name)) await inTempDir((dir) => runCase(report, dir, one));
  for (const rows of isWanted('command') ? [MILLION / 5, MILLION * 2] : []) {
    await inTempDir((dir) => byCommand(report, dir, rows));
  }
}
