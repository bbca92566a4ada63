import { expect, test } from 'vitest';
import { at, drain, NOW, open, policyOn, times } from './support.ts';

const debug = { level: 'debug' };

test.each([
  ['a plain one', { t: 1 }, {}, undefined, true],
  ['a descending compound one', { t: -1, level: 1 }, {}, undefined, true],
  ['a TTL one', { t: 1 }, { expireAfterSeconds: 2e9 }, undefined, true],
  ['a sparse one', { t: 1 }, { sparse: true }, undefined, true],
  ['a collated one, for dates', { t: 1 }, { collation: { locale: 'fr' } }, undefined, true],
  ['a partial one that fits', { t: 1 }, { partialFilterExpression: debug }, debug, true],
  ['one that starts with the field of `where`', { level: 1, t: 1 }, {}, debug, true],
  ['a hidden one', { t: 1 }, { hidden: true }, undefined, false],
  ['a hashed one', { t: 'hashed' }, {}, undefined, false],
  ['one that starts with another field', { level: 1, t: 1 }, {}, undefined, false],
  ['a partial one that leaves records out', { t: 1 }, { partialFilterExpression: { level: 'x' } }, undefined, false],
  ['a plain one, for a selective `where`', { t: 1 }, {}, debug, false],
  ['a collated one, for text', { level: 1, t: 1 }, { collation: { locale: 'fr' } }, debug, false],
])("the user's index: %s", async (_, key, options, where, reused) => {
  const { items, ids, sweeper } = await open();
  await items.createIndex(key, options);
  await items.insertMany([...times(5, (n) => ({ t: at(-n), ...debug })), { _id: 'live', t: at(1), ...debug }]);
  const policy = sweeper({ expireAt: 't', where });
  expect(await policy.check()).toEqual(reused ? undefined : { description: expect.any(String), records: 6 });
  await policy.prepare();
  expect(await policy.check()).toBeUndefined();
  expect(await items.indexes()).toHaveLength(reused ? 2 : 3);
  expect(await policy.earliest({ cutoff: NOW })).toBe(NOW - 4);
  await drain(policy, { limit: 2 });
  expect(await ids()).toEqual(['live']);
});

test("shelflife's indexes break none of the application's calls", async () => {
  const { db, items, sweeper } = await open();
  await db.createCollection('items');
  await sweeper({ expireAt: 't' }).prepare();
  await sweeper({ expireAt: 't', where: { tags: { $in: ['a', 'b'] }, n: { $gt: 1, $ne: 5 } } }).prepare();
  await items.createIndex({ t: 1 });
  await items.insertOne({ t: [at(1), at(2)], tags: ['a', 'c'], n: [2, 3] });
  expect((await items.indexes()).map((index) => index.key)).toEqual([{ _id: 1 }, { t: 1 }, { t: 1 }]);
});

test('a dropped index is a passing fault', async () => {
  const { items, ids, sweeper } = await open();
  await items.insertMany([{ t: at(0) }, { _id: 'live', t: at(1) }]);
  const policy = sweeper({ expireAt: 't' });
  await policy.prepare();
  await items.dropIndexes();
  await expect(drain(policy, { lanes: 1 })).rejects.toMatchObject({ code: 'NO_INDEX' });
  await policy.prepare();
  await drain(policy);
  expect(await ids()).toEqual(['live']);
});

test('a mistyped database or collection is an error, and is not created', async () => {
  const { db, store, sweeper } = await open();
  await store.state.swap('key', undefined, 'text');
  await expect(sweeper({ expireAt: 't' }).check()).rejects.toMatchObject({ code: 'NO_DATABASE' });
  await db.createCollection('item');
  const missing = { code: 'NO_COLLECTION', hint: 'Did you mean "item"?' };
  await expect(sweeper({ expireAt: 't' }).prepare()).rejects.toMatchObject(missing);
  expect(await db.listCollections({ name: 'items' }).toArray()).toEqual([]);
});

test('a view is refused', async () => {
  const { db, sweeper } = await open();
  await db.createCollection('items', { viewOn: 'other', pipeline: [] });
  await expect(sweeper({ expireAt: 't' }).check()).rejects.toThrow(/is a view/);
});

test('a time-series collection is left to the server', async () => {
  const { db, items, sweeper, sweep } = await open();
  await db.createCollection('items', { timeseries: { timeField: 't' } });
  await items.insertOne({ t: at(0) });
  await expect(sweeper({ since: 't', keep: '0s' }).check()).rejects.toThrow(/time-series/);
  const native = { since: 't', keep: '0s', native: true };
  expect(await sweeper(native).check()).toBeUndefined();
  expect(await sweeper(native).count(NOW, 10)).toBe(1);
  expect(await sweeper(native).size()).toBe(1);
  expect((await sweep(native)).removed).toBe(0);
});

test.each([
  ['capped', { capped: true, size: 100_000 }, { expireAt: 't' }],
  ['clustered', { clusteredIndex: { key: { _id: 1 }, unique: true } }, { expireAt: 't' }],
  ['clustered', { clusteredIndex: { key: { _id: 1 }, unique: true } }, { expireAt: '_id' }],
])('a %s collection is swept like any other', async (_, options, config) => {
  const { db, items, ids, sweep } = await open();
  await db.createCollection('items', options);
  await items.insertMany(times(10, (n) => ({ _id: at(1 - n), t: at(n ? 0 : 1) })));
  await sweep(config, { limit: 3 });
  expect(await ids()).toEqual([at(1)]);
});

test.each([
  { expireAt: '$where' },
  { expireAt: 'a..b' },
  { expireAt: 'a.1', format: 'millis' },
  { expireAt: 't', collection: 'system.users' },
  { expireAt: 't', collection: '$cmd' },
  { expireAt: 't', where: { 'a.$ne': 1 } },
  { expireAt: 't', cascade: 'subcollections' },
])('%j is refused before anything is touched', async (config) => {
  const { store } = await open();
  expect(() => policyOn(store, config)).toThrow(expect.objectContaining({ code: 'CONFIG' }));
});

test('names stay names', async () => {
  const { db, sweep } = await open();
  const collection = '会话 "x".y';
  await db.collection(collection).insertMany([{ '到期 时间': { 7: at(0) } }, { '到期 时间': { 7: at(1) } }]);
  expect((await sweep({ collection, expireAt: '到期 时间.7' })).removed).toBe(1);
});
