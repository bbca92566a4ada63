// Backlogs beside the TTL monitor. shelflife's time is a whole `sweep()` with the default settings, checks included.
import { shelflife } from 'shelflife';
import { mongodb } from 'shelflife/mongodb';
import { byMonitor, deadlineOf, seed, withServer } from './support/collections.js';
import { sweepByCommand } from './support/command.js';
import { inWords, isWanted, scaled, timed } from './support/measure.js';

/** Each runs with `due` expired documents, and with a tenth of that. */
const CASES = [
  { name: 'plain', due: 100_000, goal: 1.7, everyWay: true },
  { name: 'equal deadlines', due: 50_000, time: (date) => new Date(date.setUTCHours(0, 0, 0, 0)) },
  { name: 'arrays', due: 50_000, time: (date) => [date, new Date(date.getTime() + 1e10)] },
  { name: '16 kB documents', due: 20_000, bytes: 16_000 },
  { name: 'a tenth, by where', due: 20_000, where: { level: 'debug' } },
  // The monitor cannot read text, so it gets the same documents with dates.
  { name: 'ISO text', due: 50_000, iso: true },
];

async function sweep(db, due, policy) {
  const shelf = shelflife({ store: mongodb(db), policies: { events: { expireAt: 'at', ...policy } } });
  const { result, took } = await timed(() => shelf.sweep({ approve: true }));
  await shelf.close();
  if (!result.ok || result.removed !== due) throw new Error(`Not ${due} removed: ${JSON.stringify(result.policies)}`);
  return took;
}

/** The limit on two cores: each half of the backlog in one unbounded delete, both at once. */
async function twoRanges(collection, due) {
  const [first, middle] = [deadlineOf(0, due), deadlineOf(due / 2, due)];
  const halves = [{ $gte: first, $lt: middle }, { $gte: middle }];
  return (await timed(() => Promise.all(halves.map((at) => collection.deleteMany({ at }))))).took;
}

async function race(db, store, report, { name, due, where, iso, goal, everyWay, ...rest }) {
  const shape = { ...rest, count: where ? due * 10 : due };
  const index = where ? { partialFilterExpression: where } : {};
  const text = iso && { time: (date) => date.toISOString(), index: { key: { at: 1, _id: 1 } } };
  const [native] = await Promise.all([
    seed(db, 'native', { ...shape, index: { ...index, expireAfterSeconds: 0 } }),
    seed(db, 'events', { ...shape, index, ...text }),
  ]);
  const rate = (took) => (due / took) * 1000;
  const row = { name: `${inWords(due)}, ${name}`, unit: 'docs/s', better: 'higher' };
  const monitor = { name: 'TTL monitor', value: rate((await byMonitor(db, native, due)).took) };
  const ours = rate(await sweep(db, due, { where, format: iso ? 'iso' : 'date' }));
  report({ ...row, ours, peer: monitor, goal });
  if (!everyWay) return;

  const [bare] = await Promise.all([seed(db, 'bare', shape), seed(db, 'events', shape)]);
  report({ ...row, ours, peer: { name: 'two bare range deletes', value: rate(await twoRanges(bare, due)) } });
  const { took, memory } = await sweepByCommand({ store, policies: { events: { expireAt: 'at' } } }, due);
  report({ ...row, name: `${row.name}, by the command`, ours: rate(took), peer: monitor });
  report({ name: `${row.name}, memory of the command`, unit: 'MB', ours: memory, better: 'lower', goal: 150 });
}

async function almostAllLive(db, report, count) {
  const shape = { count, expired: 100 };
  const [native] = await Promise.all([
    seed(db, 'native', { ...shape, index: { expireAfterSeconds: 0 } }),
    seed(db, 'events', shape),
  ]);
  const peer = { name: 'TTL monitor', value: (await byMonitor(db, native, 100)).took };
  report({ name: `100 expired of ${inWords(count)}`, unit: 'ms', ours: await sweep(db, 100), peer, better: 'lower' });
}

export default (report) =>
  withServer(async (db, url) => {
    // Both sides run once unmeasured, so that neither pays for a cold server.
    await race(db, url, () => undefined, { name: 'warm-up', due: 3000 });
    for (const { due, goal, ...one } of CASES.filter(({ name }) => isWanted(name))) {
      await race(db, url, report, { ...one, due: scaled(due / 10) });
      await race(db, url, report, { ...one, due: scaled(due), goal });
    }
    for (const count of isWanted('almost all live') ? [10_000, 100_000] : []) {
      await almostAllLive(db, report, scaled(count));
    }
  });
