// What Firestore would bill, and how late records go, on the test server. It says nothing of Google's throughput.

import { setTimeout as sleep } from 'node:timers/promises';
import { Firestore } from 'firebase-admin/firestore';
import { shelflife } from 'shelflife';
import { firestore } from 'shelflife/firestore';
import { PRIVILEGED, startFirestore } from '../test/servers/firestore/server.js';
import { withWorker } from './support/command.js';
import { inTurns, quantile } from './support/measure.js';
import { onSchedule } from './support/traffic.js';

const DAY = 86_400_000;

/** Runs `work` on a database of its own. `add(count, fields)` writes to `codes`, unbilled. */
async function withDatabase(server, projectId, work) {
  const client = new Firestore({ projectId });
  const admin = new Firestore({ projectId, customHeaders: PRIVILEGED });
  async function add(count, fields) {
    const batch = admin.batch();
    for (let n = 0; n < count; n++) batch.create(admin.collection('codes').doc(), fields(n));
    await batch.commit();
  }
  try {
    return await work({ store: `firestore://${projectId}`, client, add, database: server.database(projectId) });
  } finally {
    await Promise.all([client.terminate(), admin.terminate()]);
  }
}

/** A whole first sweep of `expired` documents, among as many live ones and as many that `spared` describes. */
async function sweepBill({ client, add, database }, expired, { policy, spared, toStored = (at) => new Date(at) }) {
  const now = Date.now();
  await add(expired, (n) => ({ at: toStored(now - DAY - n), level: 'debug' }));
  await add(expired, (n) => ({ at: toStored(now + DAY + n), level: 'debug' }));
  if (spared) await add(expired, (n) => ({ at: toStored(now - DAY - n), ...spared }));
  const shelf = shelflife({ store: firestore(client), policies: { codes: { expireAt: 'at', ...policy } } });
  const { removed } = await shelf.sweep({ approve: true });
  await shelf.close();
  if (removed !== expired) throw new Error(`${removed} of ${expired} documents went.`);
  return database.usage;
}

/** Writes `perSecond` documents with a second or so to live, and notes when the server deletes each. */
async function traffic({ add, database }, perSecond, seconds) {
  const deadlines = new Map();
  const lateness = [];
  const note = (names) => {
    for (const name of names.filter((one) => one.includes('/codes/'))) {
      const at = database.get(name)?.fields.at.timestampValue;
      if (at) deadlines.set(name, at.seconds * 1000 + (at.nanos ?? 0) / 1e6);
      else lateness.push(Date.now() - deadlines.get(name));
    }
  };
  database.listeners.add(note);
  database.takeUsage();
  await onSchedule(seconds * 10, 100, () =>
    add(perSecond / 10, () => ({ at: new Date(Date.now() + 1000 + Math.random() * 500) })),
  );
  while (lateness.length < deadlines.size) await sleep(50);
  database.listeners.delete(note);
  if (Math.min(...lateness) < 0) throw new Error('A document went early.');
  return { p99: quantile(lateness, 0.99), reads: database.usage.reads / lateness.length };
}

/** The bill from one renewal of the lease to the next, scaled to a day. */
async function idleBill({ database }) {
  const renewal = () => new Promise((resolve) => database.intercept('Commit', resolve)).then(() => sleep(1000));
  await renewal();
  const started = Date.now();
  database.takeUsage();
  await renewal();
  const times = DAY / (Date.now() - started);
  return { reads: database.usage.reads * times, writes: database.usage.writes * times };
}

async function pointReads({ client, add }) {
  await add(1, () => ({ at: new Date(Date.now() + DAY), text: 'x'.repeat(200) }));
  const shelf = shelflife({ store: firestore(client), policies: { codes: { expireAt: 'at' } } });
  const [plain] = await client.collection('codes').listDocuments();
  const times = await inTurns([plain, shelf.guard(plain)], (ref) => ref.get(), { rounds: 3000 });
  await shelf.close();
  return times.map((took) => took * 1000);
}

export default async function run(report) {
  const server = await startFirestore();
  Object.assign(process.env, { FIRESTORE_EMULATOR_HOST: server.host, METADATA_SERVER_DETECTION: 'none' });
  let databases = 0;
  const fresh = (work) => withDatabase(server, `demo-${databases++}`, work);
  const row = (name, unit, ours, goal) => report({ name, unit, ours, better: 'lower', goal });

  // An idle worker needs a minute and no processor, so it runs beside the rest.
  const five = Object.fromEntries([...'abcde'].map((name) => [name, { collection: 'codes', expireAt: name }]));
  const idle = fresh(async (place) => {
    const far = new Date(Date.now() + DAY);
    await place.add(100, () => Object.fromEntries(Object.keys(five).map((field) => [field, far])));
    return withWorker({ store: place.store, policies: five }, () => idleBill(place));
  });

  try {
    for (const [name, expired, how] of [
      ['1,000', 1000, {}],
      ['5,000', 5000, {}],
      ['1,000 by `where` equality', 1000, { policy: { where: { level: 'debug' } }, spared: { level: 'error' } }],
      ['1,000 by ISO text', 1000, { policy: { format: 'iso' }, toStored: (at) => new Date(at).toISOString() }],
    ]) {
      const { reads, deletes } = await fresh((place) => sweepBill(place, expired, how));
      row(`Sweep of ${name}: each document`, 'reads', reads / expired, 1.05);
      row(`Sweep of ${name}: each document`, 'deletes', deletes / expired, 1);
    }

    await fresh((place) =>
      withWorker({ store: place.store, policies: { codes: { expireAt: 'at' } } }, async () => {
        for (const perSecond of [20, 300]) {
          const { p99, reads } = await traffic(place, perSecond, 8);
          row(`Worker at ${perSecond}/s: lateness p99`, 'ms', p99, 250);
          row(`Worker at ${perSecond}/s: each document`, 'reads', reads, 1.05);
        }
      }),
    );

    const [plain, guarded] = await fresh(pointReads);
    const peer = { name: 'unguarded', value: plain };
    report({ name: 'Guarded point read', unit: 'µs', ours: guarded, peer, better: 'lower', goal: 0.95 });

    const { reads, writes } = await idle;
    row('Idle worker with five policies', 'reads a day', reads, 50_000 / 4);
    row('Idle worker with five policies', 'writes a day', writes, 20_000 / 4);
  } finally {
    await idle.catch(() => undefined);
    server.close();
    delete process.env.FIRESTORE_EMULATOR_HOST;
  }
}
