import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { manualClock } from '../../src/testing/manual-clock.ts';
import { at, NOW, open, times } from '../mongodb/support.ts';
import { admin, startCluster, startReplicaSet } from '../support/mongod.js';

const LONG = { timeout: 300_000 };
const LIVE = times(50, (n) => n);

function shelfOn(store, policy) {
  const shelf = shelflife({ store, policies: { items: policy }, clock: manualClock(NOW) });
  onTestFinished(() => shelf.close());
  return shelf;
}

function withServer(start) {
  const held = { server: undefined };
  beforeAll(async () => {
    held.server = await start();
  }, LONG.timeout);
  afterAll(() => held.server?.close());
  return held;
}

describe('a replica set of three', () => {
  const held = withServer(() => startReplicaSet({ size: 3 }));

  test('a client that prefers secondaries still reads from the primary, and the lag is known', LONG, async () => {
    const { store, db, items, sweep } = await open(held.server.url, {
      readPreference: 'secondary',
      monitorCommands: true,
    });
    await items.insertMany(times(20, (n) => ({ t: at(-n) })));
    const reached = new Set();
    db.client.on('commandStarted', ({ address }) => reached.add(address));
    expect((await sweep({ expireAt: 't' })).removed).toBe(20);
    await store.state.get('key');
    expect([...reached]).toEqual([`127.0.0.1:${(await held.server.primary()).port}`]);
    await expect.poll(() => store.lag()).toBe(0);
  });
});

describe('two shards, by another key than the time', () => {
  const held = withServer(startCluster);

  async function openSharded(name = 'items') {
    const opened = await open(held.server.url);
    await admin(held.server.url, { shardCollection: `${opened.db.databaseName}.${name}`, key: { user: 'hashed' } });
    return opened;
  }

  test.each([
    ['distinct deadlines', 'date', (offset) => at(offset)],
    ['equal deadlines', 'date', (offset) => at(Math.max(offset, 0))],
    ['arrays', 'date', (offset) => [at(9), at(offset)]],
    ['text', 'iso', (offset) => at(Math.ceil(offset / 100)).toISOString()],
  ])('%s', LONG, async (_, format, time) => {
    const { url, items, ids, sweep } = await openSharded();
    const live = LIVE.map((_id) => ({ _id, user: _id, t: time(1) }));
    await items.insertMany([...live, ...times(600, (user) => ({ user, t: time(-user) }))]);
    const shards = await items.aggregate([{ $collStats: { count: {} } }]).toArray();
    expect(shards.filter(({ count }) => count > 100)).toHaveLength(2);
    const { steps, removed } = await sweep({ expireAt: 't', format }, { limit: 50 });
    expect([removed, Math.max(...steps.map((step) => step.removed))]).toEqual([600, 50]);
    expect(await ids()).toEqual(LIVE);

    await items.insertOne({ user: 0, t: time(0) });
    expect(await shelfOn(url, { expireAt: 't', format }).sweep()).toMatchObject({ ok: true, removed: 1 });
  });

  test('a sharded partition is dropped', LONG, async () => {
    const { url, db } = await openSharded('logs_2020');
    await db.collection('logs_2020').insertMany(times(20, (user) => ({ user })));
    await db.collection('logs_2030').insertOne({});
    expect((await shelfOn(url, { partitions: 'logs_{yyyy}', keep: '1d' }).sweep()).removed).toBe(20);
    expect(await db.listCollections({ name: /^logs/ }).toArray()).toMatchObject([{ name: 'logs_2030' }]);
  });
});
