// What a purge does to an application that inserts into the same collection, one document every 10 ms.
import { setTimeout as sleep } from 'node:timers/promises';
import { shelflife } from 'shelflife';
import { deadlineOf, runMonitor, seed, withServer } from './support/collections.js';
import { quantile, scaled, timed } from './support/measure.js';

const COUNT = scaled(60_000);

/** The p99 of the inserts that are made while `isPurging()`, which is asked after each, during `work`. */
async function insertsDuring(collection, work, isPurging = () => true) {
  const times = [];
  let working = true;
  const inserting = (async () => {
    for (let n = 0; working; n++) {
      const { took } = await timed(() =>
        collection.insertOne({ at: deadlineOf(n, 0), user: n, body: 'x'.repeat(160) }),
      );
      if (isPurging()) times.push(took);
      await sleep(Math.max(0, 10 - took));
    }
  })();
  await work();
  working = false;
  await inserting;
  return quantile(times, 0.99);
}

async function underShelflife(db, store, policy, budget) {
  const collection = await seed(db, 'events', { count: COUNT });
  const shelf = shelflife({ store, policies: { events: { expireAt: 'at', ...policy } } });
  const p99 = await insertsDuring(collection, () => shelf.sweep({ approve: true, budget }));
  await shelf.close();
  return p99;
}

async function underMonitor(db) {
  const collection = await seed(db, 'events', { count: COUNT, index: { expireAfterSeconds: 0 } });
  const deleted = async () => (await db.admin().serverStatus()).metrics.ttl;
  const size = { before: 0, started: undefined, ended: undefined };
  const isDone = async () => {
    const count = await collection.estimatedDocumentCount();
    if (count < size.before) size.started ??= performance.now();
    size.before = count;
    size.ended = performance.now();
    return (await deleted()).deletedDocuments >= COUNT;
  };
  const p99 = await insertsDuring(
    collection,
    () => runMonitor(db, isDone),
    () => size.started !== undefined,
  );
  return { p99, rate: (COUNT / (size.ended - size.started)) * 1000 };
}

export default (report) =>
  withServer(async (db, url) => {
    const quiet = await seed(db, 'events', { count: 1000 });
    await insertsDuring(quiet, () => sleep(2000));
    const idle = await insertsDuring(quiet, () => sleep(30_000));
    const monitor = await underMonitor(db);
    const byDefault = await underShelflife(db, url, {});
    const rate = `${Math.round(monitor.rate / 4)}/s`;
    const gently = await underShelflife(db, url, { rate }, '30s');

    const row = { unit: 'ms', better: 'lower' };
    report({
      ...row,
      name: 'insert p99, default purge',
      ours: byDefault,
      peer: { name: 'TTL monitor', value: monitor.p99 },
      goal: 1,
    });
    report({
      ...row,
      name: `insert p99, rate: ${rate}`,
      ours: gently,
      peer: { name: 'idle', value: idle },
      goal: 1 / 1.15,
    });
  });
