import 'reflect-metadata';
import { getModelForClass, index, plugin, prop } from '@typegoose/typegoose';
import { Schema } from 'mongoose';
import { describe, expect, onTestFinished, test } from 'vitest';
import { expiry, shelfOf } from '../../src/integrations/mongoose/index.ts';
import { startNode } from '../support/command.ts';
import { ago, connected, unconnected } from './setting.ts';

const HOUR = 3_600_000;
const hourly = (fields = {}, options = {}) =>
  new Schema({ _id: String, at: { type: Date, expires: '1h' }, ...fields }, options);
const both = () => [
  { _id: 'dead', at: ago(61) },
  { _id: 'live', at: ago(30) },
];
const idsIn = async (model) => (await model.distinct('_id')).sort();

describe('a model', () => {
  test('hides from calls that were made before Mongoose connected, and after it has connected again', async () => {
    const { mongoose, connect } = unconnected();
    mongoose.plugin(expiry);
    const Code = mongoose.model('Code', hourly());
    expect(() => shelfOf(Code)).toThrow('has not connected');
    const early = Code.insertMany(both()).then(() => Code.find().lean());
    const cursor = Code.find({ _id: 'dead' }).cursor();
    await connect();
    expect(await early).toMatchObject([{ _id: 'live' }]);
    expect(await cursor.next()).toBeNull();

    await Code.init();
    await mongoose.disconnect();
    await connect();
    expect(await idsIn(Code)).toEqual(['live']);
    expect((await shelfOf(Code).sweep()).removed).toBe(1);
  });

  test('lets a short program end, with no warning', async () => {
    const program = `
      import mongoose from 'mongoose';
      import { expiry } from 'shelflife/mongoose';
      const schema = new mongoose.Schema({ at: { type: Date, expires: 5 } }, { autoCreate: false, autoIndex: false });
      mongoose.model('Code', schema.plugin(expiry));
      await mongoose.connect(process.argv[1]);
      await new Promise(setImmediate);
      await mongoose.disconnect();`;
    const run = startNode(['--input-type=module', '-e', program, unconnected().url]);
    expect(await run.exited).toMatchObject({ code: 0, stderr: '' });
  });

  test('hides from populate and from $lookup, in a model that has no policy', async () => {
    const { mongoose } = await connected();
    mongoose.plugin(expiry);
    const ref = { type: String, ref: 'Code' };
    const schema = new Schema({ one: ref, all: [ref] });
    schema.virtual('count', { ref: 'Code', localField: 'one', foreignField: '_id', count: true });
    const User = mongoose.model('User', schema);
    await User.create({ one: 'dead', all: ['dead', 'live'] });
    await mongoose.model('Code', hourly()).insertMany(both());

    const expected = { one: null, all: [{ _id: 'live' }], count: 0 };
    expect(await User.findOne().populate('one all count').lean()).toMatchObject(expected);
    expect((await (await User.findOne()).populate('one all count')).toObject({ virtuals: true })).toMatchObject(
      expected,
    );
    const join = { from: 'codes', localField: 'all', foreignField: '_id', as: 'all' };
    expect(await User.aggregate().lookup(join)).toMatchObject([{ all: expected.all }]);
  });

  test('case 11: cannot save a document back to life, and gives its unique key to a new one', async () => {
    const { mongoose, shelf, clock } = await connected();
    const Code = mongoose.model('Code', hourly({ phone: { type: String, unique: true } }).plugin(expiry, { shelf }));
    await Code.init();
    const code = await Code.create({ _id: 'first', phone: '1', at: ago(0) });
    clock.advance('2h');
    const at = new Date(clock.now());
    await expect(code.set({ at }).save()).rejects.toMatchObject({ name: 'DocumentNotFoundError' });

    await mongoose.connection.transaction((session) => Code.create([{ _id: 'second', phone: '1', at }], { session }));
    await expect(Code.create({ _id: 'third', phone: '1', at })).rejects.toMatchObject({ code: 11_000 });
    clock.advance('2h');
    const batch = ['a', 'b', 'c'].map((_id, n) => ({ _id, phone: n ? '1' : '2' }));
    const error = await Code.insertMany(batch, { ordered: false }).catch((thrown) => thrown);
    expect(error.insertedDocs.map(({ _id }) => _id)).toEqual(['a', 'b']);
  });

  test('stays guarded on another database, collection or connection', async () => {
    const { mongoose } = await connected();
    const Code = mongoose.model('Code', hourly().plugin(expiry));
    const tenant = mongoose.connection.useDb(`${mongoose.connection.name}_tenant`);
    onTestFinished(() => tenant.dropDatabase());
    const Moved = mongoose.model('Moved', hourly().plugin(expiry));
    await Moved.init();
    for (const model of [
      tenant.model('Code', Code.schema),
      mongoose.model('Code', undefined, 'others'),
      Moved.useConnection(tenant),
    ]) {
      await model.init();
      await model.insertMany(both());
      expect(await idsIn(model)).toEqual(['live']);
    }
  });

  test("gives a discriminator its base's policy, and keeps its own to itself", async () => {
    const { mongoose } = await connected();
    const Event = mongoose.model('Event', hourly().plugin(expiry, { policy: { expireAt: 'until' } }));
    const Click = Event.discriminator('Click', new Schema({ seen: { type: Date, expires: '1m' } }));
    const View = Event.discriminator('View', new Schema({ seen: Date }));
    await Click.insertMany([...both(), { _id: 'click', seen: ago(5) }]);
    await View.create({ _id: 'view', seen: ago(5) });
    expect([await idsIn(Event), await idsIn(Click)]).toEqual([['live', 'view'], ['live']]);
    expect(shelfOf(Click).policies.map(({ name }) => name)).toEqual(['events.at', 'events', 'events.Click.seen']);
  });

  test('works as a Typegoose class', async () => {
    const { mongoose } = await connected();
    // The decorators are applied by hand, as the compiler would.
    class Token {}
    prop({ type: () => String })(Token.prototype, '_id');
    prop({ type: () => Date, expires: '1h' })(Token.prototype, 'at');
    prop({ type: () => Date })(Token.prototype, 'until');
    index({ until: 1 }, { expireAfterSeconds: 0 })(Token);
    plugin(expiry)(Token);
    class ResetToken extends Token {}
    const Model = getModelForClass(ResetToken, { existingMongoose: mongoose });
    await Model.create([...both(), { _id: 'over', until: ago(1) }]);
    expect(await idsIn(Model)).toEqual(['live']);
    expect(await Model.findById('dead')).toBeNull();
  });
});

describe('`expires`', () => {
  const plain = () => new Schema({ at: Date, level: String });

  test.each([
    ['as text', new Schema({ at: { type: Date, expires: '1.5h' } }), { field: 'at', keep: 1.5 * HOUR }],
    ['as seconds', new Schema({ at: { type: Date, expires: 3600 } }), { keep: HOUR }],
    ["in Mongoose's years", new Schema({ at: { type: Date, expires: '1y' } }), { keep: 365.25 * 24 * HOUR }],
    ['as zero', new Schema({ at: { type: Date, expires: 0 } }), { mode: 'expireAt' }],
    ['in `index`', new Schema({ at: { type: Date, index: { expires: '1h' } } }), { keep: HOUR }],
    ['in a subdocument', new Schema({ list: [hourly()] }), { field: 'list.at', keep: HOUR }],
    [
      'with a partial filter',
      plain().index({ at: -1 }, { expires: '1h', partialFilterExpression: { level: 'debug', at: { $type: 'date' } } }),
      { where: [{ field: 'level', operator: '$eq', value: 'debug' }] },
    ],
    [
      'of a time series',
      new Schema({ at: Date }, { timeseries: { timeField: 'at' }, expires: '1h' }),
      { keep: HOUR, native: true },
    ],
  ])('%s is the policy', async (_, schema, policy) => {
    const { mongoose } = await connected();
    schema.set('autoIndex', false).set('autoCreate', false).plugin(expiry);
    expect(shelfOf(mongoose.model('Code', schema)).policies).toMatchObject([policy]);
  });

  test.each([
    [plain().index({ at: 1, level: 1 }, { expires: 5 }), 'compound index'],
    [plain().index({ level: 1 }, { expires: 5 }), 'not on a Date'],
    [plain().index({ at: 1 }, { expires: 'soon' }), 'not a duration'],
    [plain().index({ at: 1 }, { expires: 5, partialFilterExpression: { $or: [{ level: 'a' }] } }), 'partial filter'],
  ])('that cannot work is refused when the model is made (%#)', (schema, message) => {
    expect(() => unconnected().mongoose.model('Code', schema.plugin(expiry))).toThrow(message);
  });

  test('leaves a document without the date alone, as the index does', async () => {
    const { mongoose, shelf, clock, raw } = await connected();
    const Code = mongoose.model('Code', hourly().plugin(expiry, { shelf }));
    await Code.create({ _id: 'saved' });
    await Code.updateOne({ _id: 'upserted' }, { $set: { __v: 1 } }, { upsert: true });
    clock.advance('30d');
    expect(await idsIn(Code)).toEqual(['saved', 'upserted']);
    await Code.init();
    expect((await raw('codes').indexes())[1]).toMatchObject({ key: { at: 1 }, expireAfterSeconds: 3600 });
  });

  async function withIndexOf(seconds, expires, options) {
    const { mongoose, shelf, raw } = await connected();
    await raw('codes').createIndex({ at: 1 }, { expireAfterSeconds: seconds });
    await raw('codes').insertOne({ _id: 'young', at: ago(2) });
    const failures = [];
    shelf.on('failure', ({ error }) => failures.push(error.message));
    const Code = mongoose.model('Code', hourly({ at: { type: Date, expires } }, options).plugin(expiry, { shelf }));
    return { Code, failures, lifetime: async () => (await raw('codes').indexes())[1].expireAfterSeconds };
  }

  test('case 7: raised from 5 s to 90 days, it changes the index in place', async () => {
    const { Code, lifetime } = await withIndexOf(5, '90d');
    await Code.init();
    expect(await lifetime()).toBe(90 * 86_400);
    expect(await idsIn(Code)).toEqual(['young']);
  });

  test('raised where Mongoose may not build indexes, it reports the old index', async () => {
    const { failures, lifetime } = await withIndexOf(5, '90d', { autoIndex: false });
    await expect.poll(() => failures.join()).toMatch(/deletes 5s after at, .* 90d/);
    expect(await lifetime()).toBe(5);
  });

  test('lowered, it leaves the index for `apply`', async () => {
    const { Code, lifetime } = await withIndexOf(86_400, '1h');
    await expect(Code.init()).rejects.toMatchObject({ code: 85 });
    expect(await lifetime()).toBe(86_400);
    await shelfOf(Code).apply({ approve: true });
    expect(await lifetime()).toBe(3600);
  });

  test.each([
    { since: 'at', keep: '90d' },
    { since: 'at', keep: '1h', where: { hold: { $ne: true } } },
    { since: 'at', keep: '1h', archive: { dir: 'archive' } },
  ])('may not undercut the policy %j', async (policy) => {
    const { mongoose, shelf } = await connected({ codes: policy });
    expect(() => mongoose.model('Code', hourly().plugin(expiry, { shelf }))).toThrow('goes against the policy "codes"');
    mongoose.plugin(expiry);
    expect(() => mongoose.model('Other', hourly().plugin(expiry, { policy }))).toThrow('goes against');
    expect(() => unconnected().mongoose.model('Code', hourly().plugin(expiry, { policy }))).toThrow('goes against');
  });
});

describe('a policy', () => {
  test("case 20: stamps a document before it is validated, by the database's clock", async () => {
    const { mongoose, shelf, clock } = await connected();
    const schema = new Schema({ n: Number, at: { type: Date, required: true }, parts: [new Schema({ at: Date })] });
    mongoose.plugin(expiry, { shelf });
    const policy = { expireAt: 'at', ttl: '15d', endOf: 'day', timeZone: 'Asia/Shanghai' };
    const Code = mongoose.model('Code', schema.plugin(expiry, { policy }));
    clock.set('2030-01-01T17:00Z');
    const at = new Date('2030-01-18T00:00+08:00');
    const created = await Code.create({ parts: [{}] });
    expect([created.at, created.parts[0].at]).toEqual([at, undefined]);
    expect(await Code.insertMany([{}])).toMatchObject([{ at }]);
    expect(await Code.findOneAndUpdate({ n: 1 }, {}, { upsert: true, returnDocument: 'after' })).toMatchObject({ at });
    clock.set(at);
    expect(await Code.countDocuments()).toBe(0);
  });

  test('stamps a document that is saved before Mongoose has connected', async () => {
    const { mongoose, connect } = unconnected();
    const schema = new Schema({ at: { type: Date, required: true } });
    const Code = mongoose.model('Code', schema.plugin(expiry, { policy: { expireAt: 'at', ttl: '5m' } }));
    await Promise.all([Code.create({}), connect()]);
    expect((await Code.findOne().lean()).at).toBeInstanceOf(Date);
  });

  test("of the shelf's own covers the model, and its worker deletes for the schemas too", async () => {
    const { mongoose, shelf, clock, raw } = await connected({ logs: { since: 'at', keep: '1h' } });
    for (const name of ['logs', 'codes']) await mongoose.connection.createCollection(name);
    await shelf.start();
    mongoose.plugin(expiry, { shelf });
    const models = [mongoose.model('Log', new Schema({ _id: String, at: Date })), mongoose.model('Code', hourly())];
    for (const model of models)
      await model.insertMany([
        { _id: 'old', at: ago(30) },
        { _id: 'new', at: ago(0) },
      ]);
    clock.advance('45m');
    for (const model of models) {
      expect(await idsIn(model)).toEqual(['new']);
      await expect.poll(() => raw(model.collection.name).distinct('_id')).toEqual(['new']);
      await model.init();
    }
  });

  test('case 17: with cleanOnWrite, 150 live codes and one more leave 151', async () => {
    const { mongoose, raw } = await connected();
    await raw('codes').insertMany([{ at: ago(1) }, ...Array.from({ length: 150 }, () => ({ at: ago(-60) }))]);
    const policy = { expireAt: 'at', ttl: '5m', cleanOnWrite: true };
    const Code = mongoose.model('Code', new Schema({ at: Date }).plugin(expiry, { policy }));
    await Code.create({});
    expect([await Code.countDocuments(), await raw('codes').countDocuments()]).toEqual([151, 151]);
  });

  test('with a mistake is refused at once', () => {
    const { mongoose } = unconnected();
    expect(() => hourly().plugin(expiry, { ttl: '5m' })).toThrow('no option "ttl"');
    expect(() => hourly().plugin(expiry, { shelf: {} })).toThrow('not a shelf');
    expect(() => mongoose.model('A', hourly().plugin(expiry, { policy: { since: 'at', kepe: '1h' } }))).toThrow('kepe');
    expect(() => shelfOf(hourly())).toThrow('takes a model');
  });
});
