import { Decimal128, Double, Long, ObjectId, Timestamp } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { at, drain, NOW, open, times } from './support.ts';

const largest = (steps) => Math.max(...steps.map((step) => step.removed));

describe('a backlog goes in bounded steps, and the live records stay', () => {
  const shapes = {
    distinct: [{ expireAt: 't' }, (n) => at(-n), at(1)],
    equal: [{ expireAt: 't' }, () => at(0), at(1)],
    'runs of equal deadlines': [{ expireAt: 't' }, (n) => at(-Math.floor(Math.sqrt(n) / 3)), at(1)],
    arrays: [{ expireAt: 't' }, (n) => [at(n + 1), at(-n), at(-2 * n)], [at(1), at(2)]],
    millis: [{ expireAt: 't', format: 'millis' }, (n) => NOW - (n % 7), NOW + 1],
    seconds: [{ expireAt: 't', format: 'seconds' }, (n) => NOW / 1000 - n, NOW / 1000 + 0.001],
    iso: [{ expireAt: 't', format: 'iso' }, (n) => at(-(n % 3)).toISOString(), '2030-01-15T08:00:00-05:00'],
    objectId: [
      { since: 't', keep: '0s', format: 'objectId' },
      () => new ObjectId(ObjectId.generate(NOW / 1000)),
      ObjectId.createFromTime(NOW / 1000 + 1),
    ],
  };
  test.each(Object.keys(shapes))('%s', async (shape) => {
    const [config, expired, live] = shapes[shape];
    const { items, ids, sweeper } = await open();
    // Ids of several types, which sort apart.
    await items.insertMany(times(400, (n) => ({ _id: [n, `id${n}`, { n }][n % 3], t: expired(n) })));
    await items.insertOne({ _id: 'live', t: live });
    const policy = sweeper(config);
    expect(await policy.count(NOW, Infinity)).toBe(400);
    await policy.prepare();
    expect(await policy.earliest({ cutoff: NOW })).toBeLessThanOrEqual(NOW);
    expect(await policy.count(NOW, 10)).toBe(10);
    const { steps, removed } = await drain(policy, { limit: 30 });
    expect(removed).toBe(400);
    expect(largest(steps)).toBeLessThanOrEqual(30);
    expect(steps.flatMap((step) => step.deadlines)).toHaveLength(400);
    expect(await ids()).toEqual(['live']);
  });
});

test.each(['date', 'seconds'])(
  'guessed ranges stay bounded where deadlines thin out and crowd (%s)',
  async (format) => {
    const { items, ids, sweep } = await open();
    const time = (offset) => (format === 'date' ? at(offset) : (NOW + offset) / 1000);
    const age = (n) => (n < 1000 ? n * 1000 : n < 1800 ? 1e6 + n : n * 1000);
    await items.insertMany([...times(2800, (n) => ({ t: time(-age(n)) })), { _id: 'live', t: time(1) }]);
    const { steps } = await sweep({ expireAt: 't', format }, { limit: 200 });
    expect(largest(steps)).toBeLessThanOrEqual(300);
    expect(steps.some(({ removed, deadlines }) => deadlines.length < removed)).toBe(true);
    expect(await ids()).toEqual(['live']);
  },
);

test('a probe reads few keys of a large collection', async () => {
  const { db, items, sweeper } = await open(undefined, { monitorCommands: true });
  await items.insertMany(times(300, (n) => ({ t: at(n), level: 'debug' })));
  const pipelines = [];
  for (const where of [undefined, { level: 'debug' }]) {
    const policy = sweeper({ expireAt: 't', where });
    await policy.prepare();
    db.client.on('commandStarted', ({ command }) => command.aggregate && command.hint && pipelines.push(command));
    await policy.probe();
    db.client.removeAllListeners('commandStarted');
  }
  expect(pipelines.length).toBeGreaterThan(0);
  for (const { pipeline, hint } of pipelines) {
    const plan = await items.aggregate(pipeline, { hint }).explain('executionStats');
    expect((plan.stages?.[0].$cursor ?? plan).executionStats.totalKeysExamined).toBeLessThan(20);
  }
});

describe('a probe of an index that holds only dates', () => {
  test.each([
    ['plain', { t: 1 }, {}],
    ['descending', { t: -1 }, {}],
    ['compound', { t: 1, level: 1 }, {}],
    ['collated', { t: 1 }, { collation: { locale: 'de' } }],
  ])('reads none of them, if it is %s', async (_, key, options) => {
    const { db, items, sweeper } = await open(undefined, { monitorCommands: true });
    await items.insertMany(times(300, (n) => ({ t: at(n), level: 'debug' })));
    await items.createIndex(key, options);
    const reads = [];
    db.client.on('commandStarted', ({ command }) => (command.find || command.aggregate) && reads.push(command));
    expect(await sweeper({ expireAt: 't' }).probe()).toEqual({ suspects: [] });
    expect(reads).toHaveLength(1);
    const plan = await items.find(reads[0].filter, { hint: reads[0].hint }).explain('executionStats');
    expect(plan.executionStats.totalKeysExamined).toBeLessThan(5);
  });

  test('sees each kind of value that joins them', async () => {
    const { items, sweeper } = await open();
    await items.insertOne({ t: at(0) });
    const policy = sweeper({ expireAt: 't' });
    await policy.prepare();
    const values = [undefined, null, NOW, 'soon', {}, true, new ObjectId(), new Timestamp({ t: 1, i: 1 }), [], ['x']];
    for (const t of values) {
      await items.replaceOne({ _id: 'odd' }, t === undefined ? {} : { t }, { upsert: true });
      expect((await policy.probe()).suspects, String(t)).toMatchObject([{ count: 1, ids: ['odd'] }]);
    }
  });
});

test('a sweep of many policies sends few commands for each', async () => {
  const { db, store } = await open(undefined, { monitorCommands: true });
  const names = times(8, (n) => `c${n}`);
  for (const name of names) await db.collection(name).insertOne({ t: at(0) });
  const policies = Object.fromEntries(names.map((name) => [name, { expireAt: 't' }]));
  const sweep = async () => {
    const shelf = shelflife({ store, policies, clock: { now: () => NOW - 1 } });
    expect((await shelf.sweep().finally(() => shelf.close())).ok).toBe(true);
  };
  await sweep();
  expect(JSON.parse(await store.state.get('history')).data).toHaveLength(names.length);
  const sent = [];
  db.client.on('commandStarted', ({ command }) => sent.push(Object.values(command.explain ?? command)[0]));
  await sweep();
  expect(sent.filter((name) => names.includes(name))).toHaveLength(6 * names.length);
  expect(sent.filter((name) => name === '_shelflife').length).toBeLessThan(3 * names.length);
});

test('an array that arrives after the index was looked at still goes in bounded steps', async () => {
  const { items, ids, sweeper } = await open();
  await items.insertOne({ _id: 'live', t: at(1) });
  const policy = sweeper({ expireAt: 't' });
  await policy.prepare();
  expect(await policy.earliest({ cutoff: NOW })).toBe(NOW + 1);
  await items.insertMany(times(100, (n) => ({ t: n % 2 ? at(-n) : [at(5), at(-n)] })));
  expect(largest((await drain(policy, { limit: 10 })).steps)).toBe(10);
  expect(await ids()).toEqual(['live']);
});

test.each([
  ['millis', NOW - 5, [5, NOW + 5]],
  ['seconds', NOW / 1000 - 5, [5, NOW]],
  ['iso', '2020-01-01T00:00:00Z', ['0', '2040-01-01T00:00:00Z']],
])('with %s, nothing in or behind an array expires', async (format, past, straddling) => {
  const { items, ids, sweep, sweeper } = await open();
  const values = [{ t: past }, { t: [past] }, { t: straddling }, [{ t: past }]];
  await items.insertMany(values.map((a, _id) => ({ _id, a })));
  await sweep({ expireAt: 'a.t', format });
  expect(await sweeper({ expireAt: 'a.t', format }).evict([1, 2, 3], NOW)).toBe(0);
  expect(await ids()).toEqual([1, 2, 3]);
});

test('numbers of every BSON type are read, also when one value comes in several', async () => {
  const { items, ids, sweep } = await open();
  const kinds = [Long.fromNumber(NOW), new Double(NOW), new Decimal128(`${NOW}.0`), new Decimal128(`${NOW}.00`)];
  await items.insertMany(times(12, (n) => ({ t: kinds[n % 4] })));
  await items.insertMany([0, -1, Number.NaN, Long.MAX_VALUE, NOW / 1000].map((t, _id) => ({ _id, t })));
  await sweep({ expireAt: 't', format: 'millis' }, { limit: 2 });
  expect(await ids()).toEqual([0, 1, 2, 3, 4]);
});

test('`since: _id` needs no index of its own', async () => {
  const { items, ids, sweeper } = await open();
  const [old, young] = [-3600, -3599].map((age) => ObjectId.createFromTime(NOW / 1000 + age));
  await items.insertMany([{ _id: old }, { _id: young }, { _id: 'text' }].reverse());
  const policy = sweeper({ since: '_id', keep: '1h' });
  expect(await policy.check()).toBeUndefined();
  await drain(policy);
  expect(await ids()).toEqual(['text', young]);
  expect(await policy.earliest({ cutoff: NOW })).toBe(NOW + 1000);
});

test('a record that is renewed or put on hold after its id was read stays', async () => {
  const { items, ids, sweeper } = await open();
  await items.insertMany(times(20, (_id) => ({ _id, t: at(0) })));
  const policy = sweeper({ expireAt: 't', where: { hold: { $ne: true } } });
  await policy.prepare();
  const pass = policy.pass();
  await pass.step({ cutoff: NOW, limit: 5 });
  await items.updateOne({ _id: 10 }, { $set: { t: at(1) } });
  await items.updateOne({ _id: 11 }, { $set: { hold: true } });
  expect(await pass.step({ cutoff: NOW, limit: 50 })).toMatchObject({ removed: 13, skipped: 2 });
  expect(await ids()).toEqual([10, 11]);
});

test('a cutoff that falls within a pass holds at once', async () => {
  const { items, sweeper } = await open();
  await items.insertMany(times(20, (n) => ({ t: at(-n) })));
  const policy = sweeper({ expireAt: 't' });
  await policy.prepare();
  const pass = policy.pass();
  await pass.step({ cutoff: NOW, limit: 5 });
  await pass.step({ cutoff: NOW - 10, limit: 50 });
  expect(await items.countDocuments()).toBe(10);
});

test('records that `where` spares bound the steps, and are not in the lateness', async () => {
  const { items, sweep } = await open();
  await items.insertMany(times(100, (n) => ({ t: at(-n), hold: n >= 10 })));
  const { steps } = await sweep({ expireAt: 't', where: { hold: { $ne: true } } }, { limit: 20 });
  expect(steps.reduce((sum, step) => sum + (step.skipped ?? 0), 0)).toBe(90);
  expect(Math.min(...steps.flatMap((step) => step.deadlines))).toBe(NOW - 9);
  expect(await items.countDocuments({ hold: true })).toBe(90);
});

test.each(['date', 'iso'])("a collection's collation does not widen `where` (%s)", async (format) => {
  const { db, items, ids, sweep } = await open();
  await db.createCollection('items', { collation: { locale: 'en', strength: 1, numericOrdering: true } });
  const time = (offset) => (format === 'iso' ? at(offset).toISOString() : at(offset));
  await items.insertMany([
    ...times(9, (n) => ({ _id: `gone${n}`, t: time(0), level: 'debug' })),
    { _id: 'live', t: time(1), level: 'debug' },
    { _id: 'upper', t: time(0), level: 'DEBUG' },
  ]);
  await sweep({ expireAt: 't', format, where: { level: 'debug' } }, { limit: 3 });
  expect(await ids()).toEqual(['live', 'upper']);
});

describe('probe', () => {
  const found = ({ suspects }) => suspects.map(({ value, count }) => [value, count]);

  test.each([false, true])('counts each kind of value that cannot expire (index: %s)', async (indexed) => {
    const { items, sweeper } = await open();
    const values = [at(0), ['x', at(0)], NOW, NOW, NOW / 1000, '2030-01-01T00:00Z', null, true, 0, []];
    await items.insertMany([...values.map((t) => ({ t })), {}, { t: NOW, hold: true }]);
    const policy = sweeper({ expireAt: 't', where: { hold: { $ne: true } } });
    if (indexed) await policy.prepare();
    const probe = await policy.probe();
    expect(found(probe)).toEqual(
      expect.arrayContaining([
        [NOW, 2],
        [NOW / 1000, 1],
        ['2030-01-01T00:00Z', 1],
        [null, 1],
        [undefined, 1],
        [true, 1],
        [0, 1],
        [[], 1],
      ]),
    );
    expect(probe.otherFields).toBeUndefined();
  });

  test('names the other fields when no record has this one', async () => {
    const { items, sweeper } = await open();
    await items.insertOne({ expireAt: at(0), meta: { seen: 1 } });
    expect((await sweeper({ expireAt: 'expiredAt' }).probe()).otherFields).toEqual(['_id', 'expireAt', 'meta.seen']);
    expect(await sweeper({ expireAt: 'expireAt' }).probe()).toEqual({ suspects: [] });
  });
});
