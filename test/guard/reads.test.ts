import { Decimal128, Long } from 'mongodb';
import { mongo } from 'mongoose';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FUTURE, idsOf, NOW, PAST, useDatabase } from './setting.ts';

const setting = useDatabase();
const RECORDS = [
  { _id: 'dead', code: 'x', at: PAST },
  { _id: 'due', code: 'y', at: new Date(NOW) },
  { _id: 'live', code: 'z', at: new Date(NOW + 1) },
];
const storedAs = (format) => RECORDS.map((one) => (format === 'iso' ? { ...one, at: one.at.toISOString() } : one));
const codes = (indexes) => setting(undefined, RECORDS, indexes);

/** The commands that `work` sends about a collection. */
async function commandsOf({ db, name }, work) {
  const sent = [];
  const listener = ({ command, commandName }) => command[commandName] === name && sent.push(command);
  db.client.on('commandStarted', listener);
  await work().finally(() => db.client.off('commandStarted', listener));
  return sent;
}

describe('reads', () => {
  test('case 11: a code that expired a second ago is absent from every read, with no worker', async () => {
    const { guarded, stored } = await codes();
    expect(await guarded.findOne({ _id: 'dead' })).toBeNull();
    expect(await guarded.findOne({ code: 'x' })).toBeNull();
    expect(await guarded.findOne()).toEqual(RECORDS[2]);
    expect(await guarded.find({}, { limit: 1 }).toArray()).toEqual([RECORDS[2]]);
    expect(await guarded.countDocuments()).toBe(1);
    expect(await guarded.count()).toBe(1);
    expect(await guarded.estimatedDocumentCount()).toBe(1);
    expect(await guarded.distinct('code')).toEqual(['z']);
    expect(await guarded.aggregate().toArray()).toEqual([RECORDS[2]]);
    expect(await stored()).toEqual(['dead', 'due', 'live']);
  });

  test("keeps the meaning of the user's own filter, and leaves it unchanged", async () => {
    const { guarded } = await codes();
    const filter = Object.freeze({ at: { $lte: FUTURE } });
    expect(idsOf(await guarded.find(filter).toArray())).toEqual(['live']);
    expect(await guarded.countDocuments({ $nor: [{ code: 'z' }] })).toBe(0);
    expect(await guarded.countDocuments({ $or: [{ code: 'x' }, { code: 'z' }] })).toBe(1);
    expect(await guarded.countDocuments(new Map([['code', 'x']]))).toBe(0);
    expect(await guarded.countDocuments({ toBSON: () => ({ code: { $in: ['x', 'z'] } }) })).toBe(1);
  });

  test('follows the policies as they change', async () => {
    const { guarded, shelf, name } = await setting({ since: 'at', keep: '0s' }, RECORDS);
    const early = guarded.find();
    await shelf.update({ [name]: { since: 'at', keep: '1h' } });
    expect(await early.toArray()).toHaveLength(3);
    expect(await guarded.findOne({ _id: 'dead' })).not.toBeNull();
  });

  test("works on a collection from another copy of the driver, with that copy's ObjectIds", async () => {
    const { shelf, db, name, clock } = await setting({ since: '_id', keep: '1h' });
    const client = new mongo.MongoClient(process.env.SHELFLIFE_TEST_MONGODB_URL);
    onTestFinished(() => client.close());
    const guarded = shelf.guard(client.db(db.databaseName).collection(name));
    const { insertedId } = await guarded.insertOne({});
    clock.set(insertedId.getTimestamp().getTime() + 3_599_999);
    expect(await guarded.countDocuments()).toBe(1);
    clock.advance('1ms');
    expect(await guarded.countDocuments()).toBe(0);
    expect(await guarded.findOne({ _id: insertedId })).toBeNull();
  });

  test('refuses what is not a collection of its database', async () => {
    const { shelf, db, guarded } = await setting();
    for (const handle of [db, 'codes', undefined, guarded.find()]) {
      expect(() => shelf.guard(handle)).toThrow('takes a collection');
    }
    expect(() => shelf.guard(db.client.db('other').collection('codes'))).toThrow('is in the database "other"');
    expect(shelf.guard(guarded)).toBe(guarded);
  });
});

describe('a point read', () => {
  test.each([
    [{ $eq: 0 }, 'owing'],
    [{ $ne: 0 }, 'paid'],
    [{ $lt: 1 }, 'owing'],
  ])('compares a decimal with %j as the server does, and so does a stamp', async (due, spared) => {
    const records = [
      { _id: 'paid', due: new Decimal128('0.00') },
      { _id: 'owing', due: new Decimal128('12.50') },
    ];
    const policy = { expireAt: 'at', ttl: '1h', where: { due } };
    const { guarded, raw } = await setting(
      policy,
      records.map((record) => ({ ...record, at: PAST })),
    );
    expect(idsOf(await guarded.find().toArray())).toEqual([spared]);
    for (const { _id } of records) expect((await guarded.findOne({ _id })) !== null).toBe(_id === spared);

    await raw.deleteMany();
    await guarded.insertMany([records[0], { _id: 'owing', due: Long.fromInt(12) }]);
    expect(idsOf(await raw.find({ at: null }).toArray())).toEqual([spared]);
  });

  test('is one command, whether the record is live, expired or missing', async () => {
    const place = await codes([{ key: { code: 1 }, unique: true }]);
    const read = (filter) => commandsOf(place, () => place.guarded.findOne(filter));
    await expect.poll(() => read({ code: 'x' })).toHaveLength(1);
    for (const filter of [{ _id: 'live' }, { _id: 'dead' }, { _id: 'none' }, { code: 'z' }, { code: 'none' }]) {
      expect(await read(filter)).toHaveLength(1);
    }
    expect(await place.guarded.findOne({ code: 'x' })).toBeNull();

    await place.raw.dropIndex('code_1');
    await place.raw.insertMany([
      { code: 'x', at: PAST },
      { _id: 'third', code: 'x', at: FUTURE },
    ]);
    expect(await place.guarded.findOne({ code: 'x' })).toMatchObject({ _id: 'third' });
  });

  test('by a key that is not unique goes out bare, and asks again only if it meets an expired record', async () => {
    const place = await codes([{ key: { code: 1 } }]);
    const sent = async (filter) =>
      (await commandsOf(place, () => place.guarded.findOne(filter))).filter(({ find }) => find);
    expect(await sent({ code: 'z' })).toEqual([expect.objectContaining({ filter: { code: 'z' }, limit: 1 })]);
    expect(await sent({ code: 'x' })).toHaveLength(2);
    expect(await place.guarded.findOne({ code: 'x' })).toBeNull();

    await place.raw.insertOne({ _id: 'newer', code: 'x', at: FUTURE });
    expect(await place.guarded.findOne({ code: 'x' }, { projection: { code: 1 } })).toEqual({
      _id: 'newer',
      code: 'x',
    });
  });

  test.each([
    { projection: { code: 1 } },
    { projection: { code: 1, _id: 0 } },
    { projection: { _id: 1 } },
    { projection: { _id: 0 } },
    { projection: { code: 0 } },
    { projection: { code: 0, _id: 1 } },
    { projection: { at: 0 } },
    { projection: { at: 1 } },
    { projection: { 'at.x': 1 } },
    { projection: { at: '$code' } },
    { projection: {} },
    { raw: true },
    { returnKey: true },
    { promoteValues: false },
  ])('with %j gives what the driver gives, or nothing', async (options) => {
    const { guarded, raw } = await codes();
    expect(await guarded.findOne({ _id: 'dead' }, options)).toBeNull();
    expect(await guarded.findOne({ _id: 'live' }, options)).toEqual(await raw.findOne({ _id: 'live' }, options));
  });
});

describe('a cursor', () => {
  test('stays guarded however it is changed, copied or read', async () => {
    const { guarded } = await codes();
    const cursors = [
      guarded.find({ code: 'z' }).filter({}),
      guarded.find({ code: 'z' }).addQueryModifier('$query', {}),
      guarded.find().clone().filter({}).clone(),
      guarded.aggregate().match({}).clone(),
      guarded
        .aggregate([])
        .addStage({ $sort: { at: 1 } })
        .limit(1),
    ];
    for (const cursor of cursors) expect(idsOf(await cursor.toArray())).toEqual(['live']);
    expect(idsOf(await guarded.find().stream().toArray())).toEqual(['live']);
    expect(await guarded.find({ code: 'x' }).hasNext()).toBe(false);
    expect(await guarded.find({ code: 'x' }).tryNext()).toBeNull();
    expect(await guarded.find().count()).toBe(1);
    expect((await guarded.find().explain('executionStats')).executionStats.nReturned).toBe(1);
  });

  test('goes by the time at which it runs, also when it is rewound', async () => {
    const { guarded, clock } = await codes();
    const pipeline = [{ $match: {} }];
    const [late, rewound] = [guarded.find(), guarded.aggregate(pipeline)];
    expect(await rewound.toArray()).toHaveLength(1);
    clock.advance('1ms');
    rewound.rewind();
    expect([await late.toArray(), await rewound.toArray()]).toEqual([[], []]);
    expect(pipeline).toEqual([{ $match: {} }]);
  });

  test('cannot be tailable', async () => {
    const { guarded } = await codes();
    await expect(guarded.find({}, { tailable: true }).next()).rejects.toThrow('A tailable cursor cannot');
    await expect(guarded.find().addCursorFlag('tailable', true).next()).rejects.toThrow('A tailable cursor cannot');
  });
});

describe('a pipeline', () => {
  test.each(['date', 'iso'])('keeps first the stages that must come first, as %s', async (format) => {
    const point = { type: 'Point', coordinates: [1, 1] };
    const records = storedAs(format).map((record) => ({ ...record, point, words: 'hello' }));
    const { guarded } = await setting({ expireAt: 'at', format }, records, [
      { key: { point: '2dsphere' } },
      { key: { words: 'text' } },
    ]);
    const text = { $text: { $search: 'hello' } };
    const cursors = [
      guarded.aggregate([{ $geoNear: { near: point, distanceField: 'at', query: { words: 'hello' } } }]),
      guarded.aggregate().geoNear({ near: point, distanceField: 'far' }),
      guarded.aggregate([{ $match: text }]),
      guarded.find(text),
      guarded.find({ point: { $near: { $geometry: point } } }),
    ];
    for (const cursor of cursors) expect(idsOf(await cursor.toArray())).toEqual(['live']);
    expect(await guarded.aggregate([{ $indexStats: {} }]).toArray()).toHaveLength(3);
  });

  test('filters right after a search, and refuses one that counts', async () => {
    const place = await codes();
    const run = (stage) => place.guarded.aggregate([stage, { $limit: 1 }]).toArray();
    // This server has no search index, so the command itself is what can be checked.
    for (const name of ['$search', '$vectorSearch']) {
      const [{ pipeline }] = await commandsOf(place, () => run({ [name]: { index: 'a' } }).catch(() => undefined));
      expect(pipeline).toEqual([{ [name]: { index: 'a' } }, { $match: { $nor: [expect.anything()] } }, { $limit: 1 }]);
    }
    await expect(run({ $searchMeta: {} })).rejects.toThrow('counts and facets');
    await expect(run({ $search: { count: { type: 'total' } } })).rejects.toThrow('counts and facets');
    await expect(run({ $search: { returnStoredSource: true } })).rejects.toThrow('may lack its deadline');
    await expect(run({ $changeStream: {} })).rejects.toThrow('change stream');
  });

  test.each(['date', 'iso'])('on a collection with no policy hides what it looks up, as %s', async (format) => {
    const { shelf, db, name: from } = await setting({ expireAt: 'at', format }, storedAs(format));
    const users = shelf.guard(db.collection(`${from}-users`));
    await users.insertOne({ _id: 'user', codes: ['x', 'y', 'z'] });
    const join = { $lookup: { from, localField: 'codes', foreignField: 'code', as: 'found' } };
    const graph = { from, startWith: '$codes', connectFromField: 'code', connectToField: 'code', as: 'found' };
    const lift = [{ $unwind: '$found' }, { $replaceWith: '$found' }];
    const none = { $match: { _id: null } };
    const pipelines = [
      [join, ...lift],
      [{ $lookup: { ...join.$lookup, pipeline: [{ $project: { code: 1 } }] } }, ...lift],
      [{ $lookup: { from, pipeline: [], as: 'found' } }, ...lift],
      [{ $lookup: { from: users.collectionName, pipeline: [join, ...lift], as: 'found' } }, ...lift],
      [{ $lookup: { pipeline: [{ $documents: [{ codes: ['x', 'z'] }] }, join, ...lift], as: 'found' } }, ...lift],
      [{ $graphLookup: graph }, ...lift],
      [{ $graphLookup: { ...graph, restrictSearchWithMatch: { code: { $ne: 'y' } } } }, ...lift],
      [none, { $unionWith: from }],
      [none, { $unionWith: { coll: users.collectionName, pipeline: [none, { $unionWith: { coll: from } }] } }],
      [{ $facet: { found: [join, ...lift] } }, ...lift],
      [new Map([['$lookup', new Map(Object.entries(join.$lookup))]]), ...lift],
    ];
    for (const pipeline of pipelines) expect(idsOf(await users.aggregate(pipeline).toArray())).toEqual(['live']);
    expect(idsOf((await users.aggregate().lookup(join.$lookup).next()).found)).toEqual(['live']);
  });

  test('writes live records elsewhere, and nothing into a collection with a policy', async () => {
    const { guarded, db, name, stored } = await codes();
    await guarded.aggregate([{ $out: `${name}-copy` }]).toArray();
    expect(idsOf(await db.collection(`${name}-copy`).find().toArray())).toEqual(['live']);
    const own = { db: db.databaseName, coll: name };
    for (const stage of [{ $out: name }, { $out: own }, { $merge: name }, { $merge: { into: own } }]) {
      await expect(guarded.aggregate([stage]).toArray()).rejects.toThrow('$out and $merge cannot');
    }
    await expect(guarded.aggregate([], { out: name }).toArray()).rejects.toThrow('$out and $merge cannot');
    expect(await stored()).toHaveLength(3);
  });
});
