// Backlogs beside the TTL monitor. shelflife's time is a whole `sweep()` with the default settings, checks included.
import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { shelflife } from 'shelflife';
import { mongodb } from 'shelflife/mongodb';
import { byMonitor, isWanted, scaled, seed, timed, withServer } from './mongodb/collections.js';
import { inTempDir } from './sqlite/tables.js';

const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const PRINT_PEAK = new URL('peak.js', import.meta.url).href;
const DEBUG = { level: 'debug' };

const CASES = [
  { name: 'plain', count: scaled(100_000), goal: 1.7 },
  { name: 'equal deadlines', count: scaled(20_000), time: (date) => new Date(date.setUTCHours(0, 0, 0, 0)) },
  { name: 'arrays', count: scaled(20_000), time: (date) => [date, new Date(date.getTime() + 1e10)] },
  { name: 'large documents', count: scaled(10_000), bytes: 16_000 },
  { name: 'selective where', count: scaled(80_000), due: scaled(8000), where: DEBUG },
  // The monitor cannot read text, so it gets the same documents with dates.
  { name: 'ISO text', count: scaled(20_000), iso: true },
];

async function sweep(db, policy) {
  const shelf = shelflife({ store: mongodb(db), policies: { events: { expireAt: 'at', ...policy } } });
  const { result, took } = await timed(() => shelf.sweep({ approve: true }));
  await shelf.close();
  if (!result.ok) throw new Error(JSON.stringify(result.policies));
  return { removed: result.removed, took };
}

async function race(db, { name, due, where, iso, goal, ...shape }) {
  const index = where ? { partialFilterExpression: where } : {};
  const expected = due ?? shape.count;
  const monitor = await byMonitor(
    db,
    await seed(db, 'events', { ...shape, index: { ...index, expireAfterSeconds: 0 } }),
    expected,
  );
  const text = iso && { time: (date) => date.toISOString(), index: { key: { at: 1, _id: 1 } } };
  await seed(db, 'events', { ...shape, index, ...text });
  const { removed, took } = await sweep(db, { where, format: iso ? 'iso' : 'date' });
  if (removed !== expected) throw new Error(`${name}: ${removed} documents went, not ${expected}.`);
  const peer = { name: 'TTL monitor', value: monitor.rate };
  return { name, unit: 'docs/s', ours: (removed / took) * 1000, peer, better: 'higher', goal };
}

async function almostAllLive(db, report) {
  const times = [];
  for (const count of [scaled(10_000), scaled(100_000)]) {
    await seed(db, 'events', { count, expired: 100 });
    times.push((await sweep(db)).took);
  }
  const peer = { name: 'a tenth of the collection', value: times[0] };
  report({ name: `100 expired of ${scaled(100_000)}`, unit: 'ms', ours: times[1], peer, better: 'lower' });
}

async function peakMemory(db, store, count) {
  await seed(db, 'events', { count });
  return inTempDir(async (cwd) => {
    writeFileSync(join(cwd, 'shelflife.yaml'), JSON.stringify({ store, policies: { events: { expireAt: 'at' } } }));
    const args = ['--import', PRINT_PEAK, MAIN, 'sweep', '--yes'];
    const { stderr } = await promisify(execFile)(process.execPath, args, { cwd });
    return /peak (\d+)/.exec(stderr)[1] / 1024;
  });
}

export default (report) =>
  withServer(async (db, url) => {
    // Both sides run once unmeasured, so that neither pays for a cold server.
    await race(db, { name: 'warm-up', count: 3000 });
    for (const one of CASES) if (isWanted(one.name)) report(await race(db, one));
    if (isWanted('almost all live')) await almostAllLive(db, report);
    for (const count of isWanted('memory') ? [scaled(10_000), scaled(100_000)] : []) {
      const ours = await peakMemory(db, url, count);
      report({ name: `memory of the command, ${count} documents`, unit: 'MB', ours, better: 'lower', goal: 150 });
    }
  });
