// The Realtime Database bills bytes, so this counts what the test server sends. It says nothing of Google's speed.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { deleteApp, initializeApp } from 'firebase-admin/app';
import { getDatabase } from 'firebase-admin/database';
import { shelflife } from 'shelflife';
import { rtdb } from 'shelflife/rtdb';
import { startRtdbServer } from '../test/servers/rtdb/server.js';
import { inTurns, quantile } from './support/measure.js';

const HOUR = 3_600_000;
const EXPIRED = 1000;
const record = (at) => ({ at, user: randomUUID(), text: 'x'.repeat(180) });
const records = (count, prefix, make) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`${prefix}${n}`, make(n)]));

async function withShelf(collection, work) {
  const server = await startRtdbServer();
  const { database } = server;
  database.rules = '{ "rules": { "logs": { ".indexOn": "at" }, "rooms": { "$room": { ".indexOn": "at" } } } }';
  const app = initializeApp({ databaseURL: server.url }, randomUUID());
  const client = getDatabase(app);
  const shelf = shelflife({ store: rtdb(client), policies: { logs: { collection, expireAt: 'at', ttl: '1h' } } });
  async function bytesOf(action) {
    const before = database.traffic.sent;
    await action();
    return database.traffic.sent - before;
  }
  try {
    return await work({ shelf, client, database, bytesOf });
  } finally {
    await shelf.close();
    await deleteApp(app);
    await server.stop();
  }
}

/** Bytes for each expired record, beside those of a clean-up that reads the node to find them. */
const sweepTraffic = (stored) =>
  withShelf('logs', async ({ shelf, client, database, bytesOf }) => {
    const live = records(stored, 'live', () => record(Date.now() + HOUR));
    database.set('logs', { ...live, ...records(EXPIRED, 'old', () => record(Date.now() - HOUR)) });
    const whole = await bytesOf(() => client.ref('logs').get());
    const ours = await bytesOf(() => shelf.sweep({ approve: true }));
    if (Object.keys(database.get('logs')).length !== stored) throw new Error('The sweep left the wrong records.');
    return { ours: ours / EXPIRED, whole: whole / EXPIRED };
  });

/** From each deadline to the server's removal of the record, at 200 deadlines a second; then the traffic at rest. */
const lateness = (collection, parentOf) =>
  withShelf(collection, async ({ shelf, database, bytesOf }) => {
    for (let n = 0; n < 10_000; n++) database.set(`${parentOf(n)}/live${n}`, record(Date.now() + HOUR));
    await shelf.start();
    const start = Date.now() + 1000;
    const deadlines = new Map(Array.from({ length: 800 }, (_, n) => [`${parentOf(n)}/soon${n}`, start + 5 * n]));
    for (const [path, at] of deadlines) database.set(path, record(at));
    const late = [];
    database.observers.add(([path]) => {
      const at = deadlines.get(path?.join('/'));
      if (at) late.push(Date.now() - at);
    });
    while (late.length < deadlines.size) {
      if (Date.now() > start + 30_000) throw new Error('The worker left expired records.');
      await sleep(100);
    }
    await sleep(500);
    return { p99: quantile(late, 0.99), idle: (await bytesOf(() => sleep(6000))) / 6 };
  });

/** The median time of a call with and without the guard, taking turns. */
const guardedCall = (stored, call, rounds) =>
  withShelf('logs', async ({ shelf, client, database }) => {
    database.set(
      'logs',
      records(stored, 'r', () => record(Date.now() + HOUR)),
    );
    const sides = [shelf.guard(client.ref('logs')), client.ref('logs')];
    return (await inTurns(sides, (logs, turn) => call(logs, turn % stored), { rounds })).map((took) => took * 1000);
  });

const read = async (query) => (await query.get()).val();

export default async function run(report) {
  for (const stored of [10_000, 100_000]) {
    const { ours, whole } = await sweepTraffic(stored);
    const name = `Download per expired 250-byte record, ${stored.toLocaleString('en')} stored`;
    report({ name, unit: 'B', ours, peer: { name: 'reading the node', value: whole }, better: 'lower', goal: 2 });
  }
  for (const [name, collection, parentOf] of [
    ['one node', 'logs', () => 'logs'],
    ['100 rooms', 'rooms/$room', (n) => `rooms/room${n % 100}`],
  ]) {
    const { p99, idle } = await lateness(collection, parentOf);
    report({ name: `Lateness p99, ${name}`, unit: 'ms', ours: p99, better: 'lower', goal: 250 });
    report({ name: `Download of an idle worker, ${name}`, unit: 'B/s', ours: idle, better: 'lower' });
  }
  for (const [name, call, turns, goal] of [
    ['point read', (logs, n) => read(logs.child(`r${n}`)), 6000, 0.95],
    ['read below a record', (logs, n) => read(logs.child(`r${n}/at`)), 6000, 0.95],
    ['update', (logs, n) => logs.child(`r${n}`).update({ n }), 6000, 0.95],
    ['page of 1,000', (logs) => read(logs.orderByKey().limitToFirst(1000)), 60, undefined],
  ]) {
    const [ours, plain] = await guardedCall(2000, call, turns);
    report({
      name: `Guarded ${name}`,
      unit: 'µs',
      ours,
      peer: { name: 'unguarded', value: plain },
      better: 'lower',
      goal,
    });
  }
}
