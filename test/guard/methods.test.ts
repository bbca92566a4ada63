import { EventEmitter } from 'node:events';
import { Collection, FindCursor } from 'mongodb';
import { expect, test, vi } from 'vitest';
import { FUTURE, PAST, useDatabase } from './setting.ts';

const setting = useDatabase();
const DEAD = { _id: 'secret', at: PAST };
const words = (text) => text.trim().split(/\s+/);

function methodsOf(object) {
  const names = new Set();
  const ends = [Object.prototype, EventEmitter.prototype];
  for (let at = Object.getPrototypeOf(object); !ends.includes(at); at = Object.getPrototypeOf(at)) {
    for (const name of Object.getOwnPropertyNames(at)) {
      if (typeof Object.getOwnPropertyDescriptor(at, name).value === 'function') names.add(name);
    }
  }
  names.delete('constructor');
  return [...names].sort();
}

const revive = { $set: { at: FUTURE } };
const builder = (name) => async (c) => (await c[name]().find({}).delete().execute()).deletedCount;

/** Each call gives something truthy if it meets the one record of the collection. */
const GUARDED = {
  findOne: (c) => c.findOne(),
  find: (c) => c.find().next(),
  aggregate: (c) => c.aggregate().next(),
  count: (c) => c.count(),
  countDocuments: (c) => c.countDocuments(),
  estimatedDocumentCount: (c) => c.estimatedDocumentCount(),
  distinct: async (c) => (await c.distinct('_id')).length,
  insertOne: (c) => c.insertOne(DEAD).then(() => false, Boolean),
  insertMany: (c) => c.insertMany([DEAD]).then(() => false, Boolean),
  updateOne: async (c) => (await c.updateOne({}, revive)).matchedCount,
  updateMany: async (c) => (await c.updateMany({}, revive)).matchedCount,
  replaceOne: async (c) => (await c.replaceOne({}, {})).matchedCount,
  findOneAndUpdate: (c) => c.findOneAndUpdate({}, revive),
  findOneAndReplace: (c) => c.findOneAndReplace({}, {}),
  findOneAndDelete: (c) => c.findOneAndDelete({}),
  deleteOne: async (c) => (await c.deleteOne()).deletedCount,
  deleteMany: async (c) => (await c.deleteMany()).deletedCount,
  bulkWrite: async (c) => (await c.bulkWrite([{ deleteOne: { filter: {} } }])).deletedCount,
  initializeOrderedBulkOp: builder('initializeOrderedBulkOp'),
  initializeUnorderedBulkOp: builder('initializeUnorderedBulkOp'),
};
const REFUSED = ['watch', 'rename'];
const HARMLESS =
  words(`options isCapped drop createIndex createIndexes dropIndex dropIndexes listIndexes indexes indexExists
  indexInformation listSearchIndexes createSearchIndex createSearchIndexes dropSearchIndex updateSearchIndex`);

test('every method of the collection is guarded, refused or harmless', async () => {
  const { raw, guarded } = await setting();
  expect(methodsOf(raw)).toEqual([...Object.keys(GUARDED), ...REFUSED, ...HARMLESS].sort());
  for (const [name, meets] of Object.entries(GUARDED)) {
    await raw.replaceOne({ _id: DEAD._id }, DEAD, { upsert: true });
    expect(await meets(guarded), name).toBeFalsy();
    expect(await meets(raw), name).toBeTruthy();
  }
  for (const name of REFUSED) {
    await expect(async () => guarded[name]('other')).rejects.toMatchObject({
      code: 'UNSUPPORTED',
      hint: expect.any(String),
    });
  }
  for (const name of HARMLESS) {
    const own = vi.spyOn(raw, name).mockReturnValueOnce(name);
    expect(guarded[name]()).toBe(name);
    own.mockRestore();
  }
  expect(guarded).toBeInstanceOf(Collection);
  expect([guarded.collectionName, await guarded.indexExists('_id_')]).toEqual([raw.collectionName, true]);
});

test.each(['find', 'aggregate'])(
  'no method of the cursor of %s is unknown, or hands out an expired record',
  async (kind) => {
    const { guarded } = await setting(undefined, [DEAD]);
    for (const name of methodsOf(guarded[kind]())) {
      const cursor = guarded[kind]();
      const outcome = await (async () => cursor[name]())().catch((error) => error);
      expect(outcome?.name, name).not.toBe('ShelflifeError');
      expect(outcome?._id, name).toBeUndefined();
      const rest = await (outcome?.toArray ? outcome : cursor).toArray().catch(() => []);
      expect(rest, name).toEqual([]);
    }
  },
);

test('no method of a bulk builder is unknown', async () => {
  const { guarded } = await setting();
  for (const bulk of [guarded.initializeOrderedBulkOp(), guarded.initializeUnorderedBulkOp()]) {
    expect(methodsOf(bulk).filter((name) => Object.hasOwn(bulk, name))).toEqual(['execute']);
  }
});

test('a method that a later driver adds is refused', async () => {
  const { shelf, db, name } = await setting();
  class LaterCursor extends FindCursor {
    peek() {}
  }
  class LaterCollection extends Collection {
    findAll() {}
    find() {
      return Object.setPrototypeOf(super.find(), LaterCursor.prototype);
    }
  }
  const guarded = shelf.guard(new LaterCollection(db, name, {}));
  expect(() => guarded.findAll()).toThrow("does not know the driver's findAll()");
  expect(() => guarded.find().peek()).toThrow("does not know the driver's peek()");
});

test('a collection with no policy may be watched and renamed, but not into one that has a policy', async () => {
  const { shelf, db, name } = await setting(undefined, [DEAD]);
  const free = shelf.guard(db.collection(`${name}-free`));
  await free.insertOne({ _id: 1 });
  await free.watch().close();
  await expect(free.rename(name, { dropTarget: true })).rejects.toThrow('rename() cannot');
  const renamed = await free.rename(`${name}-renamed`);
  expect(await renamed.aggregate([{ $unionWith: name }]).toArray()).toEqual([{ _id: 1 }]);
});
