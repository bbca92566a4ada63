import { mongo } from 'mongoose';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FUTURE, idsOf, PAST, useDatabase } from './setting.ts';

const setting = useDatabase();
const unique = (key, options = {}) => [{ key, unique: true, ...options }];
const dead = (_id, fields = {}) => ({ _id, at: PAST, ...fields });
const live = (_id, fields = {}) => ({ _id, at: FUTURE, ...fields });
const DUPLICATE = { code: 11_000 };

describe('an insert', () => {
  test.each([
    ['a field', unique({ a: 1 }), { a: 1 }, { a: 1 }],
    ['a missing field', unique({ a: 1 }), { a: null }, {}],
    ['a compound key', unique({ a: 1, 'b.c': -1 }), { a: 1, b: { c: 2 } }, { a: 1, b: { c: 2 } }],
    [
      'a partial key',
      unique({ a: 1 }, { partialFilterExpression: { on: true } }),
      { a: 1, on: true },
      { a: 1, on: true },
    ],
    ['a multikey', unique({ 'a.b': 1 }), { a: [{ b: 1 }, { b: 2 }] }, { a: [{ b: 3 }, { b: [4, 2] }] }],
    ['a collated key', unique({ a: 1 }, { collation: { locale: 'en', strength: 2 } }), { a: 'Ann' }, { a: 'ANN' }],
    ['a hidden sparse key', unique({ a: 1 }, { hidden: true, sparse: true }), { a: { b: 1 } }, { a: { b: 1 } }],
  ])('takes %s from an expired record, and removes no other', async (_, indexes, held, wanted) => {
    const others = [live('live', { a: 8 }), dead('other', { a: [{ b: 9 }] })];
    const { guarded, stored } = await setting(undefined, [dead('dead', held), ...others], indexes);
    await guarded.insertOne(live('new', wanted));
    await expect(guarded.insertOne(live('second', wanted))).rejects.toMatchObject({
      ...DUPLICATE,
      name: 'MongoServerError',
    });
    expect(await stored()).toEqual(['live', 'new', 'other']);
  });

  test('takes several keys from several records, whichever policy has expired them', async () => {
    const records = [dead('id', { a: 0 }), { _id: 'a', a: 1, text: PAST.toISOString() }];
    const policies = [{ expireAt: 'at' }, { expireAt: 'text', format: 'iso' }];
    const { guarded, raw } = await setting(policies, records, unique({ a: 1 }));
    await guarded.insertOne(live('id', { a: 1 }));
    expect(await raw.find().toArray()).toEqual([live('id', { a: 1 })]);
  });

  test('succeeds for exactly one of many racers', async () => {
    const { guarded, stored } = await setting(undefined, [dead('dead', { a: 1 })], unique({ a: 1 }));
    const results = await Promise.allSettled(
      Array.from({ length: 20 }, (_, n) => guarded.insertOne(live(n, { a: 1 }))),
    );
    const winners = results.filter(({ status }) => status === 'fulfilled');
    expect(winners).toHaveLength(1);
    expect(results.filter(({ reason }) => reason?.code === 11_000)).toHaveLength(19);
    expect(await stored()).toEqual([winners[0].value.insertedId]);
  });

  test('through another copy of the driver takes a key from a record with an ObjectId', async () => {
    const { shelf, db, name, raw } = await setting(undefined, [{ a: 1, at: PAST }], unique({ a: 1 }));
    const client = new mongo.MongoClient(process.env.SHELFLIFE_TEST_MONGODB_URL);
    onTestFinished(() => client.close());
    await shelf.guard(client.db(db.databaseName).collection(name)).insertOne(live('new', { a: 1 }));
    expect(await raw.distinct('_id')).toEqual(['new']);
  });

  test('that is not acknowledged takes the key all the same', async () => {
    const { guarded } = await setting(undefined, [dead(1)]);
    await guarded.insertOne(live(1), { writeConcern: { w: 0 } });
    await expect.poll(() => guarded.findOne()).toEqual(live(1));
  });

  test('sends the expired record through the outbox', async () => {
    const { guarded, shelf, name } = await setting(undefined, [dead(1, { old: true })]);
    const heard = [];
    shelf.onExpire(name, (records) => void heard.push(...records.map(({ data }) => data)));
    await guarded.insertOne(live(1));
    await shelf.sweep();
    expect(heard).toEqual([dead(1, { old: true })]);
    expect(await guarded.findOne()).toEqual(live(1));
  });

  test('removes nothing while the policy is held', async () => {
    const { guarded, raw } = await setting(
      undefined,
      Array.from({ length: 150 }, (_, n) => dead(n)),
    );
    await expect(guarded.insertOne(live(1))).rejects.toMatchObject({ code: 'HELD' });
    await expect(guarded.insertMany([live('new'), live(1)])).rejects.toMatchObject({
      ...DUPLICATE,
      insertedCount: 1,
      message: expect.stringContaining('is held'),
      cause: { code: 'HELD' },
    });
    expect(await raw.countDocuments()).toBe(151);
  });
});

describe('an update', () => {
  test.each([
    ['$set', { $set: { n: 6 } }],
    ['$inc', { $inc: { n: 4 } }],
    ['$mul', { $mul: { n: 3 } }],
    ['$rename', { $rename: { next: 'n' } }],
    ['a pipeline', [{ $set: { n: { $add: ['$n', 4] } } }]],
  ])('takes a key from an expired record with %s', async (_, update) => {
    const records = [dead('dead', { group: 'g', n: 6 }), dead('other', { group: 'h', n: 6 })];
    const mine = live('live', { group: 'g', n: 2, next: 6 });
    const { guarded, stored } = await setting(undefined, [...records, mine], unique({ group: 1, n: 1 }));
    expect(await guarded.findOneAndUpdate({ _id: 'live' }, update, { returnDocument: 'after' })).toMatchObject({
      n: 6,
    });
    expect(await stored()).toEqual(['live', 'other']);
  });

  test('takes a key by entering a partial index, or by a replacement', async () => {
    const records = [dead(1, { a: 1, on: true }), dead(2, { a: 2, on: true }), live(3, { a: 1 }), live(4)];
    const { guarded, stored } = await setting(
      undefined,
      records,
      unique({ a: 1 }, { partialFilterExpression: { on: true } }),
    );
    await guarded.updateOne({ _id: 3 }, { $set: { on: true } });
    await guarded.replaceOne({ _id: 4 }, { a: 2, on: true });
    expect(await stored()).toEqual([3, 4]);
  });

  test('of many records changes each of them once', async () => {
    const records = [live(1, { n: 1 }), live(2, { n: 2 }), dead(3, { n: 12 })];
    const { guarded, raw } = await setting(undefined, records, unique({ n: 1 }));
    expect((await guarded.updateMany({}, { $inc: { n: 10 } })).modifiedCount).toBe(2);
    expect(await raw.distinct('n')).toEqual([11, 12]);
  });

  test('by many racing upserts counts them all, from zero', async () => {
    const { guarded, raw } = await setting({ expireAt: 'at', ttl: '1h' }, [dead('ip', { hits: 99 })]);
    await Promise.all(
      Array.from({ length: 20 }, () => guarded.updateOne({ _id: 'ip' }, { $inc: { hits: 1 } }, { upsert: true })),
    );
    expect(await raw.find().toArray()).toEqual([live('ip', { hits: 20 })]);
  });
});

describe('a bulk write gives what the driver gives once the expired records are gone', () => {
  const insert = (_id, a = _id) => ({ insertOne: { document: live(_id, { a }) } });
  const upsert = (_id) => ({ updateOne: { filter: { _id }, update: { $set: { a: _id, at: FUTURE } }, upsert: true } });
  const summary = (result) => ({ ...result, raw: { ...result.getRawResponse?.(), writeErrors: undefined } });
  const outcome = (promise) =>
    promise.then(summary, (error) => ({
      class: error.constructor,
      code: error.code,
      message: error.message.replace(/collection: \S+/, ''),
      errors: error.writeErrors.map((one) => [one.index, one.code, one.getOperation()._id]),
      result: summary(error.result),
    }));
  const calls = {
    'all inserts succeed': (handle, options) =>
      handle.insertMany(
        [10, 1, 11, 2].map((n) => live(n, { a: n })),
        options,
      ),
    'one meets a live record': (handle, options) =>
      handle.insertMany(
        [10, 1, 5, 2, 11].map((n) => live(n, { a: n })),
        options,
      ),
    'one meets a live record first': (handle, options) => handle.bulkWrite([insert(5), insert(1)], options),
    'two want one key': (handle, options) => handle.bulkWrite([insert(10, 1), insert(11, 1), insert(12, 2)], options),
    'kinds are mixed': (handle, options) =>
      handle.bulkWrite(
        [insert(1), insert(10), upsert(2), upsert(11), upsert(3), upsert(5), { deleteOne: { filter: { _id: 10 } } }],
        options,
      ),
  };

  test.each(
    Object.keys(calls).flatMap((name) => [
      [name, true],
      [name, false],
    ]),
  )('%s, ordered: %s', async (name, ordered) => {
    const expired = [1, 2, 3].map((n) => dead(n, { a: n }));
    const { guarded } = await setting(undefined, [...expired, live(5, { a: 5 })], unique({ a: 1 }));
    const { raw: plain } = await setting(undefined, [live(5, { a: 5 })], unique({ a: 1 }));
    expect(await outcome(calls[name](guarded, { ordered }))).toEqual(await outcome(calls[name](plain, { ordered })));
    expect(await guarded.find().sort('_id').toArray()).toEqual(await plain.find().sort('_id').toArray());
  });

  test('in two attempts, however many keys were held', async () => {
    const ids = [...Array(1200).keys()];
    const { guarded, shelf, clock, db, name } = await setting(
      undefined,
      ids.map((n) => live(n)),
    );
    await shelf.sweep();
    clock.advance('1h');
    let inserts = 0;
    const count = ({ command }) => (inserts += Number(command.insert === name));
    db.client.on('commandStarted', count);
    onTestFinished(() => void db.client.off('commandStarted', count));
    expect((await guarded.insertMany(ids.map((_id) => ({ _id })))).insertedCount).toBe(1200);
    expect(inserts).toBe(2);
  });
});

describe('a transaction', () => {
  async function transacting(...args) {
    const place = await setting(...args);
    const session = place.db.client.startSession();
    onTestFinished(() => session.endSession());
    return { ...place, session };
  }

  test('takes keys after it has begun to read, with no retry', async () => {
    const records = [dead(1, { a: 1 }), dead(2, { a: 2 }), dead(3, { a: 3 }), live(4, { a: 4 })];
    const { guarded, session, raw } = await transacting(undefined, records, unique({ a: 1 }));
    session.startTransaction();
    expect(idsOf(await guarded.find({}, { session }).toArray())).toEqual([4]);
    await guarded.insertOne(live(5, { a: 1 }), { session });
    await guarded.updateOne({ _id: 4 }, { $inc: { a: -2 } }, { session });
    await guarded.bulkWrite([{ replaceOne: { filter: { _id: 3 }, replacement: { a: 9 }, upsert: true } }], { session });
    await session.commitTransaction();
    expect(await raw.find().sort('_id').toArray()).toEqual([{ _id: 3, a: 9 }, live(4, { a: 2 }), live(5, { a: 1 })]);
  });

  test('that aborts removes nothing, and a live key still aborts it', async () => {
    const { guarded, session, stored } = await transacting(undefined, [dead(1), live(2)]);
    const work = async () => {
      await guarded.insertOne(live(1), { session });
      await guarded.insertOne(live(2), { session });
    };
    await expect(session.withTransaction(work)).rejects.toMatchObject(DUPLICATE);
    expect(await stored()).toEqual([1, 2]);
  });

  test.each([
    ['as its first operation', false],
    ['after a read', true],
  ])('takes a key through the outbox %s', async (_, reads) => {
    const { guarded, session, shelf, name, stored } = await transacting(
      undefined,
      [dead(1, { a: 1 })],
      unique({ a: 1 }),
    );
    const heard = [];
    shelf.onExpire(name, (records) => void heard.push(...records.map(({ data }) => data._id)));
    let runs = 0;
    await session.withTransaction(async () => {
      runs++;
      if (reads) await guarded.findOne({}, { session });
      await guarded.insertOne(live(2, { a: 1 }), { session });
    });
    await shelf.sweep();
    expect([heard, await stored()]).toEqual([[1], [2]]);
    if (!reads) expect(runs).toBe(1);
  });

  test('does not wait for itself over a record that it has written', async () => {
    const { guarded, session, clock, raw } = await transacting({ expireAt: 'at', cleanOnWrite: true }, [live(1)]);
    await session.withTransaction(async () => {
      await guarded.updateOne({ _id: 1 }, { $set: { seen: true } }, { session });
      clock.advance('1h');
      await guarded.insertOne({ _id: 1, fresh: true }, { session });
    });
    expect(await raw.find().toArray()).toEqual([{ _id: 1, fresh: true }]);
  });
});
