import { describe, expect, test } from 'vitest';
import { deadline } from '../../src/index.ts';
import { FUTURE, NOW, PAST, useDatabase } from './setting.ts';

const setting = useDatabase();
const DEAD = { _id: 'dead', key: 'k', old: true, at: PAST };
const TTL = { expireAt: 'at', ttl: '1h' };
const upsert = { upsert: true };

describe('an expired record', () => {
  test('case 11: cannot be updated, revived, replaced or deleted', async () => {
    const { guarded, raw } = await setting(undefined, [DEAD]);
    const [filter, update, replacement] = [{ key: 'k' }, { $set: { at: FUTURE } }, { at: FUTURE }];
    expect((await guarded.updateOne(filter, update)).matchedCount).toBe(0);
    expect((await guarded.updateMany({}, [update])).matchedCount).toBe(0);
    expect((await guarded.replaceOne(filter, replacement)).matchedCount).toBe(0);
    expect(await guarded.findOneAndUpdate(filter, update)).toBeNull();
    expect(await guarded.findOneAndReplace(filter, replacement)).toBeNull();
    expect(await guarded.findOneAndDelete(filter)).toBeNull();
    expect((await guarded.deleteOne(filter)).deletedCount).toBe(0);
    expect((await guarded.deleteMany()).deletedCount).toBe(0);
    const result = await guarded.bulkWrite([
      { updateOne: { filter, update } },
      { updateMany: { filter, update } },
      { replaceOne: { filter, replacement } },
      { deleteOne: { filter } },
      { deleteMany: { filter } },
    ]);
    expect(result).toMatchObject({ matchedCount: 0, deletedCount: 0 });
    expect(await raw.find().toArray()).toEqual([DEAD]);
  });

  test.each(['initializeOrderedBulkOp', 'initializeUnorderedBulkOp'])('is absent for %s', async (method) => {
    const live = ['a', 'b', 'c'].map((_id) => ({ _id, at: new Date(NOW + 1000) }));
    const { guarded, raw, clock } = await setting(TTL, [{ ...DEAD, at: new Date(NOW + 1) }, ...live]);
    const builder = guarded[method]();
    builder.find({ key: 'k' }).updateOne({ $set: { at: FUTURE } });
    builder.find({ key: 'k' }).delete();
    builder.find({ _id: 'a' }).replaceOne({ replaced: true });
    builder
      .find({ _id: 'B' })
      .collation({ locale: 'en', strength: 1 })
      .update({ $set: { seen: true } });
    builder.find({ _id: 'c' }).deleteOne();
    builder
      .find({ _id: 'd' })
      .upsert()
      .updateOne({ $set: { seen: true } });
    builder.insert({ _id: 'e' });
    clock.advance('1ms');
    expect(await builder.execute()).toMatchObject({
      insertedCount: 1,
      matchedCount: 2,
      deletedCount: 1,
      upsertedCount: 1,
    });
    const at = new Date(NOW + 1 + 3_600_000);
    expect(await raw.find().sort({ _id: 1 }).toArray()).toEqual([
      { _id: 'a', replaced: true, at },
      { ...live[1], seen: true },
      { _id: 'd', seen: true, at },
      { ...DEAD, at: new Date(NOW + 1) },
      { _id: 'e', at },
    ]);
    await expect(builder.execute()).rejects.toThrow('already been executed');
    await expect(guarded[method]().execute()).rejects.toThrow('cannot be empty');
  });

  test.each([
    ['a unique index', 'date', [{ key: { key: 1 }, unique: true }]],
    ['no unique index', 'date', []],
    ['a unique index', 'iso', [{ key: { key: 1 }, unique: true }]],
    ['no unique index', 'iso', []],
  ])('gives nothing to an upsert, with %s and format %s', async (_, format, indexes) => {
    const stored = (date) => (format === 'iso' ? date.toISOString() : date);
    const records = ['k', 'l', 'm'].map((key) => ({ key, old: true, hits: 7, at: stored(PAST) }));
    const { guarded } = await setting({ ...TTL, format }, records, indexes);
    const hit = { $inc: { hits: 1 } };
    expect((await guarded.updateOne({ key: 'k' }, hit, upsert)).upsertedCount).toBe(1);
    expect((await guarded.updateOne({ key: 'k' }, hit, upsert)).matchedCount).toBe(1);
    await guarded.findOneAndUpdate({ key: 'l' }, hit, upsert);
    await guarded.bulkWrite([{ updateMany: { filter: { key: 'm' }, update: hit, upsert: true } }]);
    expect(await guarded.find({}, { projection: { _id: 0 }, sort: 'key' }).toArray()).toEqual([
      { key: 'k', hits: 2, at: stored(FUTURE) },
      { key: 'l', hits: 1, at: stored(FUTURE) },
      { key: 'm', hits: 1, at: stored(FUTURE) },
    ]);
  });
});

test('a positional update reaches the element that the user matched', async () => {
  const items = [1, 2, 3].map((n) => ({ n, at: FUTURE }));
  const { guarded } = await setting({ expireAt: 'items.at' }, [{ _id: 1, items }]);
  await guarded.updateOne({ 'items.n': 3 }, { $set: { 'items.$.seen': true } });
  const found = await guarded.findOne({ 'items.n': 3 }, { projection: { 'items.$': 1 } });
  expect(found.items).toEqual([{ n: 3, at: FUTURE, seen: true }]);
});

test('a filter that is not one never comes to match everything', async () => {
  const { guarded, stored } = await setting(undefined, [{ _id: 'live', at: FUTURE }]);
  for (const filter of [null, 'live', 5, [], new Date()]) {
    await expect(guarded.deleteMany(filter)).rejects.toThrow();
    await expect(guarded.bulkWrite([{ deleteMany: { filter } }])).rejects.toThrow();
  }
  await expect(guarded.findOneAndDelete()).rejects.toThrow();
  await expect(guarded.updateMany(undefined, { $set: { a: 1 } })).rejects.toThrow();
  await expect(guarded.bulkWrite([{ deleteMany: {} }])).rejects.toThrow();
  await expect(guarded.bulkWrite([{ removeAll: {} }])).rejects.toThrow('of no kind');
  await expect(guarded.updateOne({}, { a: 1 }, upsert)).rejects.toThrow('atomic operators');
  await expect(guarded.insertMany({})).rejects.toThrow('must be an array');
  expect(await stored()).toEqual(['live']);
});

describe('stamping', () => {
  test('gives a deadline to each new record that has none', async () => {
    const { guarded, raw } = await setting(TTL);
    await guarded.insertOne({ at: undefined });
    await guarded.insertOne(new Map([['n', 1]]));
    await guarded.insertMany([{}, Object.freeze({ _id: 'frozen' })]);
    await guarded.bulkWrite([
      { insertOne: { n: 1 } },
      { replaceOne: { filter: { n: 2 }, replacement: {}, upsert: true } },
    ]);
    await guarded.findOneAndReplace({ n: 3 }, {}, upsert);
    await guarded.updateOne({ n: 4 }, { $setOnInsert: { a: 1 } }, upsert);
    await guarded.updateOne({ n: 5 }, { $set: { at: undefined } }, upsert);
    await guarded.updateOne({ n: 6 }, [{ $set: { a: '$n' } }], upsert);
    await guarded.updateOne({ _id: 7 }, [{ $replaceWith: { _id: 7 } }], upsert);
    expect((await raw.find().toArray()).map(({ at }) => at)).toEqual(Array(11).fill(FUTURE));
  });

  test("keeps a record's own time, a null, and the lack of one in a record that exists", async () => {
    const { guarded, raw } = await setting(TTL, [{ _id: 'kept', n: 0 }]);
    const at = new Date(NOW + 5);
    await guarded.insertMany([
      { _id: 'own', at },
      { _id: 'null', at: null },
    ]);
    await guarded.updateOne({ _id: 'filter', at }, { $set: { n: 1 } }, upsert);
    await guarded.updateOne({ _id: 'max' }, { $max: { at } }, upsert);
    await guarded.updateOne({ _id: 'kept' }, { $inc: { n: 1 } }, upsert);
    await guarded.updateOne({ _id: 'kept' }, [{ $set: { n: 2 } }], upsert);
    const times = Object.fromEntries((await raw.find().toArray()).map((record) => [record._id, record.at]));
    expect(times).toEqual({ own: at, null: null, filter: at, max: at, kept: undefined });
  });

  test("returns the id in the caller's object, but no stamp that a second write would reuse", async () => {
    const { guarded } = await setting(TTL);
    const [one, other] = [{}, {}];
    const { insertedId } = await guarded.insertOne(one);
    const { insertedIds } = await guarded.insertMany([other]);
    expect([one, other]).toEqual([{ _id: insertedId }, { _id: insertedIds[0] }]);
  });

  test('reaches a nested start', async () => {
    const { guarded, raw } = await setting({ since: 'meta.at', keep: '1h', format: 'seconds' });
    await guarded.insertOne({ meta: { a: 1 } });
    await guarded.updateOne({ n: 1 }, { $set: { meta: { a: 1 } } }, upsert);
    await guarded.updateOne({ n: 2 }, { $set: { 'meta.a': 1 } }, upsert);
    await guarded.updateOne({ n: 3, 'meta.a': 1 }, [{ $set: { b: 1 } }], upsert);
    expect((await raw.find().toArray()).map(({ meta }) => meta)).toEqual(Array(4).fill({ a: 1, at: NOW / 1000 }));
  });

  test('goes by `where`, and the earliest deadline wins', async () => {
    const { guarded, raw } = await setting([
      { expireAt: 'at', ttl: '1d', where: { level: { $ne: 'audit' } } },
      { ...TTL, where: { level: 'debug' } },
      { since: 'deletedAt', keep: '30d', where: { deletedAt: { $ne: null } } },
    ]);
    await guarded.insertMany([
      { _id: 1, level: 'debug' },
      { _id: 2, level: 'info' },
      { _id: 3, level: 'audit' },
    ]);
    expect(await raw.find().project({ level: 0 }).toArray()).toEqual([
      { _id: 1, at: FUTURE },
      { _id: 2, at: new Date(NOW + 86_400_000) },
      { _id: 3 },
    ]);
  });

  test.each(['UTC', 'Asia/Shanghai'])("case 20: the end of the day is the policy's, on a host in %s", async (zone) => {
    const host = process.env.TZ;
    process.env.TZ = zone;
    try {
      const rounding = { endOf: 'day', timeZone: 'America/New_York' };
      const { guarded, clock } = await setting({ expireAt: 'at', ttl: '15d', ...rounding });
      const from = Date.UTC(2030, 2, 1, 15);
      clock.set(from);
      await guarded.insertOne({});
      const { at } = await guarded.findOne();
      expect(at).toEqual(new Date('2030-03-17T00:00:00-04:00'));
      expect(at).toEqual(deadline('15d', { from, ...rounding }));
    } finally {
      if (host === undefined) delete process.env.TZ;
      else process.env.TZ = host;
    }
  });
});

test('a time of the wrong type is refused wherever it is written, and nothing is', async () => {
  const record = { _id: 1, meta: { at: FUTURE } };
  const { guarded, raw } = await setting({ expireAt: 'meta.at' }, [record]);
  const text = FUTURE.toISOString();
  const updates = [
    ...['$set', '$setOnInsert', '$min', '$max', '$push', '$addToSet'].map((name) => ({ [name]: { 'meta.at': text } })),
    { $set: { meta: { at: NOW } } },
    { $set: { 'meta.$[].at': text } },
    { $set: { 'meta.at.0': text } },
    { $set: { 'meta.at.inner': FUTURE } },
    { $push: { meta: { $each: [{ at: FUTURE }, { at: text }] } } },
    { $inc: { 'meta.at': -1 } },
    { $currentDate: { 'meta.at': { $type: 'timestamp' } } },
    [{ $set: { meta: { at: text } } }],
    [{ $replaceWith: { meta: { at: { $literal: NOW } } } }],
  ];
  const writes = [
    ...updates.map((update) => () => guarded.updateOne({}, update)),
    () => guarded.insertOne({ meta: { at: text } }),
    () => guarded.insertMany([{}, { meta: [{ at: new Date(Number.NaN) }] }]),
    () => guarded.replaceOne({}, { meta: { at: NOW } }),
    () => guarded.updateOne({ 'meta.at': text }, { $set: { a: 1 } }, upsert),
  ];
  for (const write of writes) await expect(write()).rejects.toThrow('must hold a time as date');
  expect(await raw.find().toArray()).toEqual([record]);

  await guarded.updateOne({}, [{ $set: { 'meta.at': { $add: ['$meta.at', 1] } } }]);
  expect((await raw.findOne()).meta.at).toEqual(new Date(+FUTURE + 1));
});

test('a number may be counted up, but not given a date', async () => {
  const { guarded } = await setting({ expireAt: 'at', format: 'millis' }, [{ at: +FUTURE }]);
  await guarded.updateOne({}, { $inc: { at: 1000 } });
  await expect(guarded.updateOne({}, { $currentDate: { at: true } })).rejects.toThrow('as millis, not as date');
  expect((await guarded.findOne()).at).toBe(+FUTURE + 1000);
});

test('case 17: with cleanOnWrite, 150 live codes and one insert leave 151', async () => {
  const live = Array.from({ length: 150 }, () => ({ at: FUTURE }));
  const { guarded, raw } = await setting({ ...TTL, cleanOnWrite: true }, [...live, { at: PAST }, { at: PAST }]);
  await guarded.insertOne({});
  expect([await raw.countDocuments(), await raw.countDocuments({ at: FUTURE })]).toEqual([151, 151]);
});
