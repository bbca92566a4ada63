import { EventEmitter } from 'node:events';
import { Model, Schema } from 'mongoose';
import { expect, test } from 'vitest';
import { expiry } from '../../src/integrations/mongoose/index.ts';
import { ago, connected } from './setting.ts';

const DEAD = { _id: 'secret', at: ago(90), n: 0 };
const words = (text) => text.trim().split(/\s+/);
const change = { n: 1 };
const collides = (write) =>
  write.then(
    () => false,
    ({ code }) => code === 11_000,
  );
const succeeds = (write) =>
  write.then(
    () => true,
    () => false,
  );
const first = async (query) => (await query)[0];

/** Each call gives something truthy if it meets the one document of the collection. */
const GUARDED = {
  find: (M) => M.find().cursor().next(),
  ...(Model.findAndCount && {
    findAndCount: async (M) => (await M.findAndCount({}, null, { sort: 'n', limit: 1 })).flat().some(Boolean),
  }),
  findOne: (M) => M.findOne().lean(),
  findById: (M) => M.findById('secret'),
  exists: (M) => M.exists({ _id: 'secret' }),
  where: (M) => first(M.where('n').equals(0)),
  $where: (M) => first(M.$where('true')),
  countDocuments: (M) => M.countDocuments(),
  estimatedDocumentCount: (M) => M.estimatedDocumentCount(),
  distinct: (M) => first(M.distinct('_id')),
  aggregate: (M) => M.aggregate().match({}).cursor().next(),
  populate: async (M) => (await M.populate({ other: 'secret' }, { path: 'other', model: M })).other,
  create: (M) => collides(M.create(DEAD)),
  insertOne: (M) => collides(M.insertOne(DEAD)),
  insertMany: (M) => collides(M.insertMany([DEAD])),
  bulkSave: (M) => succeeds(M.bulkSave([M.hydrate(DEAD).set(change)])),
  bulkWrite: async (M) => (await M.bulkWrite([{ updateOne: { filter: {}, update: change } }])).matchedCount,
  updateOne: async (M) => (await M.updateOne({}, change)).matchedCount,
  updateMany: async (M) => (await M.updateMany({}, change)).matchedCount,
  replaceOne: async (M) => (await M.replaceOne({}, change)).matchedCount,
  findOneAndUpdate: (M) => M.findOneAndUpdate({}, change),
  findByIdAndUpdate: (M) => M.findByIdAndUpdate('secret', change),
  findOneAndReplace: (M) => M.findOneAndReplace({}, change),
  findOneAndDelete: (M) => M.findOneAndDelete({}),
  findByIdAndDelete: (M) => M.findByIdAndDelete('secret'),
  deleteOne: async (M) => (await M.deleteOne({})).deletedCount,
  deleteMany: async (M) => (await M.deleteMany({})).deletedCount,
  useConnection: (M) => M.useConnection(M.db).findOne(),
  createCollection: async (M) => (await M.createCollection()).findOne({}),
};
const REFUSED = ['watch'];
/** These touch no document in the database. */
const HARMLESS = words(`init discriminator syncIndexes diffIndexes cleanIndexes listIndexes ensureIndexes createIndexes
  createSearchIndex createSearchIndexes updateSearchIndex dropSearchIndex listSearchIndexes translateAliases startSession
  applyDefaults applyVirtuals applyTimestamps castObject buildBulkWriteOperations hydrate validate compile
  clientEncryption recompileSchema inspect namespace`);

const ON_DOCUMENT = {
  save: (document) => succeeds(document.set(change).save()),
  $save: (document) => succeeds(document.$save()),
  updateOne: async (document) => (await document.updateOne(change)).matchedCount,
  replaceOne: async (document) => (await document.replaceOne(change)).matchedCount,
  deleteOne: async (document) => (await document.deleteOne()).deletedCount,
};
const HARMLESS_ON_DOCUMENT = ['increment', 'model', '$model'];

const publicMethods = (object) =>
  Object.keys(object).filter(
    (name) => typeof object[name] === 'function' && !/^\$?_/.test(name) && !(name in EventEmitter.prototype),
  );

test('every method of the model is guarded, refused or harmless', async () => {
  const { mongoose, raw } = await connected();
  const schema = () => new Schema({ _id: String, n: Number, at: { type: Date, expires: '1h' } });
  const Guarded = mongoose.model('Guarded', schema().plugin(expiry));
  const Plain = mongoose.model('Plain', schema());
  await Promise.all([Guarded.init(), Plain.init()]);
  expect(publicMethods(Model).sort()).toEqual([...Object.keys(GUARDED), ...REFUSED, ...HARMLESS].sort());
  expect([...Object.keys(ON_DOCUMENT), ...HARMLESS_ON_DOCUMENT]).toEqual(
    expect.arrayContaining(publicMethods(Model.prototype)),
  );

  const onDocuments = Object.entries(ON_DOCUMENT).map(([name, meets]) => [`#${name}`, (M) => meets(M.hydrate(DEAD))]);
  for (const [name, meets] of [...Object.entries(GUARDED), ...onDocuments]) {
    for (const model of [Guarded, Plain]) {
      await raw(model.collection.name).replaceOne({ _id: DEAD._id }, DEAD, { upsert: true });
      expect(Boolean(await meets(model)), `${model.modelName}.${name}`).toBe(model === Plain);
    }
  }

  expect(() => Guarded.watch()).toThrow('watch() cannot');
  await Plain.watch().close();
  const write = { model: 'Guarded', name: 'updateOne', filter: {}, update: change };
  await expect(mongoose.connection.bulkWrite([write])).rejects.toThrow('connection.bulkWrite() cannot');
  const joining = ({ collection }) => mongoose.connection.aggregate([{ $documents: [] }]).unionWith(collection.name);
  await expect(joining(Guarded).exec()).rejects.toThrow('connection.aggregate() cannot');
  expect(() => joining(Guarded).cursor()).toThrow('connection.aggregate() cannot');
  const view = await mongoose.connection.db.createCollection('view', { viewOn: Guarded.collection.name });
  const viewed = { collection: { name: view.collectionName } };
  await expect(joining(viewed).exec()).rejects.toThrow('The view "view" cannot');
  await expect(joining(viewed).cursor().next()).rejects.toThrow('The view "view" cannot');
  await expect(joining(viewed).cursor().eachAsync(Boolean)).rejects.toThrow('The view "view" cannot');
  await raw(Plain.collection.name).replaceOne({ _id: DEAD._id }, DEAD, { upsert: true });
  expect(await joining(Plain)).toContainEqual(DEAD);
  expect(await joining(Plain).cursor().toArray()).toContainEqual(DEAD);
});
