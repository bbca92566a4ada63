import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { inspect } from 'node:util';
import { MongoClient, ObjectId } from 'mongodb';
import { expect, onTestFinished, test } from 'vitest';
import { mongodb } from '../../src/stores/mongodb/index.ts';
import { freePort } from '../support/mongod.js';
import { at, drain, NOW, open, policyOn, times } from './support.ts';

const mongooseDriver = createRequire(import.meta.url)('mongoose').mongo;

test.each([
  ["Mongoose's copy of the driver", mongooseDriver.MongoClient, {}],
  [
    'secondary reads',
    MongoClient,
    { readPreference: 'secondaryPreferred', maxStalenessSeconds: 90, readPreferenceTags: [{ a: 'b' }] },
  ],
  ['unacknowledged writes', MongoClient, { writeConcern: { w: 0 }, readConcernLevel: 'linearizable' }],
  ['wrapped values', MongoClient, { promoteValues: false, promoteLongs: false, ignoreUndefined: true }],
  ['big integers', MongoClient, { useBigInt64: true, pkFactory: { createPk: () => 'same' } }],
  ['raw documents', MongoClient, { raw: true }],
  ['the strict Stable API', MongoClient, { serverApi: { version: '1', strict: true, deprecationErrors: true } }],
])('a client with %s deletes the same', async (_, Client, options) => {
  const { url, items, ids } = await open();
  const client = new Client(url, options);
  onTestFinished(() => client.close());
  const store = mongodb(client.db());
  const formats = {
    date: at,
    millis: (offset) => BigInt(NOW + offset),
    iso: (offset) => at(offset).toISOString(),
    objectId: (offset) => ObjectId.createFromTime((NOW + offset) / 1000),
  };
  for (const [format, time] of Object.entries(formats)) {
    const expired = times(8, (n) => ({ [format]: time(-1000 * Math.max(n, 4)) }));
    await items.insertMany([...expired, { _id: format, [format]: time(1000) }]);
    const sweeper = store.sweeper(policyOn(store, { since: format, keep: '0s', format }));
    await sweeper.prepare();
    expect(await sweeper.count(NOW, 100)).toBe(8);
    expect((await drain(sweeper, { limit: 2 })).removed).toBe(8);
    expect(await sweeper.earliest({ cutoff: NOW })).toBe(NOW + 1000);
  }
  expect(await ids()).toEqual(['date', 'iso', 'millis', 'objectId']);
  expect([await store.state.swap('k', undefined, 'a'), await store.state.swap('k', 'b', 'c')]).toEqual([true, false]);
  expect(await store.now()).toBeGreaterThan(1e12);
  await store.close();
  await client.db().collection('items').findOne({}, { readPreference: 'primary' });
});

test('an address with no database works for the clock, and for no policy', async () => {
  const store = mongodb(process.env.SHELFLIFE_TEST_MONGODB_URL.replace(/\/[^/?]*\?/, '/?'));
  onTestFinished(() => store.close());
  expect(await store.now()).toBeGreaterThan(1e12);
  await expect(store.sweeper(policyOn(store, { expireAt: 't' })).check()).rejects.toThrow(/names no database/);
});

test.each([
  'mongodb://user:sec@ret@127.0.0.1/app',
  'mongodb://user:sec/ret@127.0.0.1/app',
  'mongodb://user:sec ret%@127.0.0.1/app',
  'mongodb://user:sec?a=@ret@127.0.0.1/app',
  'mongodb://user:sec=@ret@127.0.0.1/app',
  'mongodb://user:secret@127.0.0.1:port/app',
  'mongodb://user:secret@/app',
  'mongodb://user:secret@127.0.0.1/app?nonsense=1',
])('%s is refused without its password', (address) => {
  const refusal = (() => {
    try {
      return mongodb(address);
    } catch (error) {
      return error;
    }
  })();
  expect(refusal.code).toBe('CONFIG');
  expect(`${refusal.message} ${inspect(refusal.cause)}`).not.toMatch(/sec|ret\b/);
});

test('what is no database is refused', () => {
  for (const given of [undefined, {}, new MongoClient('mongodb://127.0.0.1')]) {
    expect(() => mongodb(given)).toThrow(/takes a database/);
  }
});

test.concurrent.for(['refuses connections', 'never answers'])(
  "a server that %s is given up on, whatever the client's own patience",
  async (fault, { onTestFinished }) => {
    const port = await freePort();
    const sockets = [];
    const silent = createServer((socket) => sockets.push(socket));
    if (fault === 'never answers') silent.listen(port, '127.0.0.1');
    const client = new MongoClient(`mongodb://user:secret@127.0.0.1:${port}/app`, {
      serverSelectionTimeoutMS: 600_000,
    });
    onTestFinished(() => {
      for (const socket of sockets) socket.destroy();
      silent.close();
      return client.close();
    });
    const message = `Cannot reach mongodb://127.0.0.1:${port}/app: it does not answer.`;
    await expect(mongodb(client.db()).now()).rejects.toMatchObject({ code: 'UNREACHABLE', transient: true, message });
  },
);
