import { GeoPoint, Timestamp } from 'firebase-admin/firestore';
import { describe, expect, test } from 'vitest';
import { indexesFor } from '../../src/stores/firestore/firestore-indexes.ts';
import { Ramp } from '../../src/stores/firestore/firestore-ramp.ts';
import { drain, FUTURE, many, NOW, open, PAST } from './support.ts';

describe('a pass', () => {
  test('costs one read and one delete a document, and reads only the fields that decide', async () => {
    const { put, ids, sweeperOf, database, store } = await open();
    await put('codes', { ...many('old', 330, { at: PAST, secret: 'x' }), live: { at: FUTURE } });
    const selected = new Set();
    database.intercept('RunQuery', ({ structuredQuery }) => selected.add(JSON.stringify(structuredQuery.select)), {
      times: Infinity,
    });

    expect(await drain(sweeperOf())).toBe(330);
    expect(await ids()).toEqual(['live']);
    expect(database.usage).toEqual({ reads: 330, writes: 0, deletes: 330 });
    expect(store.usage()).toEqual(database.usage);
    expect([...selected]).toEqual(['{"fields":[{"fieldPath":"at"}]}']);
  });

  test('pages by the microsecond, and keeps a deadline that is a microsecond away', async () => {
    const { put, ids, sweeperOf } = await open();
    const spared = many('held', 9, (index) => ({ at: new Timestamp(NOW / 1000 - 1, 9000 - index * 1000), hold: true }));
    await put('codes', {
      ...spared,
      ...many('old', 9, (index) => ({ at: new Timestamp(NOW / 1000 - 1, 9000 - index * 1000) })),
      soon: { at: new Timestamp(NOW / 1000, 1000) },
    });
    expect(await drain(sweeperOf({ expireAt: 'at', where: { hold: { $ne: true } } }), { limit: 2 })).toBe(9);
    expect(await ids()).toEqual([...Object.keys(spared), 'soon']);
  });

  test('spares a renewed document without failing the others', async () => {
    const { put, update, ids, sweeperOf, database } = await open();
    await put('codes', many('old', 5, { at: PAST }));
    database.intercept('BatchWrite', () => update('codes', 'old0002', { at: FUTURE }));
    expect(await drain(sweeperOf())).toBe(4);
    expect(await ids()).toEqual(['old0002']);
  });

  test('counts deletes whose reply was lost', async () => {
    const { put, ids, sweeperOf, database } = await open();
    await put('codes', { ...many('old', 30, { at: PAST }), live: { at: FUTURE } });
    database.fail('BatchWrite', 'UNAVAILABLE', { after: true });
    expect(await drain(sweeperOf())).toBe(30);
    expect(await ids()).toEqual(['live']);
    expect(database.usage.deletes).toBe(30);
  });

  test.each([
    ['RESOURCE_EXHAUSTED', 'Quota exceeded.', { code: 'BUSY', transient: true }],
    ['UNAVAILABLE', 'Try later.', { code: 'UNREACHABLE', transient: true }],
    ['INVALID_ARGUMENT', 'Transaction too big. Decrease transaction size.', { code: 'TOO_BIG' }],
    ['PERMISSION_DENIED', 'Missing or insufficient permissions.', { code: 'PERMISSION', transient: false }],
  ])('fails on %s, and later reports what went in the failed step', async (status, message, expected) => {
    const { put, ids, sweeperOf, database } = await open();
    await put('codes', { ...many('old', 50, { at: PAST }), live: { at: FUTURE } });
    database.fail('BatchWrite', status, { message });
    const sweeper = sweeperOf();
    await expect(drain(sweeper)).rejects.toMatchObject(expected);
    expect(await drain(sweeper)).toBe(50);
    expect(await ids()).toEqual(['live']);
  });

  test('covers a collection group, in a named database only', async () => {
    const { put, ids, sweeperOf, connect, store } = await open({ databaseId: 'second' });
    const other = connect({ databaseId: '(default)' });
    await other.doc('rooms/a/messages/old').set({ at: PAST });
    for (const path of ['messages', 'rooms/a/messages', 'rooms/b/messages', 'rooms/a/notes']) {
      await put(path, { old: { at: PAST }, live: { at: FUTURE } });
    }
    const sweeper = sweeperOf({ collection: '**/messages', expireAt: 'at' });
    expect(await sweeper.evict(['rooms/b/messages/old', 'rooms/b/messages/live'], NOW)).toBe(1);
    expect(await drain(sweeper, { limit: 1 })).toBe(2);
    expect(await ids('rooms/a/messages')).toEqual(['live']);
    expect(await ids('rooms/a/notes')).toEqual(['live', 'old']);
    expect((await other.doc('rooms/a/messages/old').get()).exists).toBe(true);
    expect(store.label).toMatch(/^firestore:\/\/demo-\w+\/second$/);
    await other.terminate();
  });

  test('reads nested fields and names that the SDK would refuse as text', async () => {
    const { put, ids, sweeperOf } = await open();
    await put('codes', { old: { 'a*b': { '到期/时间': PAST } }, live: { 'a*b': { '到期/时间': FUTURE } } });
    expect(await drain(sweeperOf({ expireAt: 'a*b.到期/时间' }))).toBe(1);
    expect(await ids()).toEqual(['live']);
  });

  test('takes a `keep` that reaches back before 1970', async () => {
    const { put, ids, sweeperOf } = await open();
    await put('codes', { old: { at: new Date('1500-01-01') }, live: { at: new Date('1900-01-01') } });
    expect(await drain(sweeperOf({ since: 'at', keep: '100000d' }))).toBe(1);
    expect(await ids()).toEqual(['live']);
  });
});

describe('where', () => {
  test('an equality goes into the query, and matches inside arrays too', async () => {
    const { put, ids, sweeperOf, database } = await open();
    const kept = many('info', 50, { at: PAST, level: 'info' });
    await put('codes', { ...kept, one: { at: PAST, level: 'debug' }, two: { at: PAST, level: ['x', 'debug'] } });
    const sweeper = sweeperOf({ expireAt: 'at', where: { level: 'debug' } });
    expect(await sweeper.count(NOW, 100)).toBe(2);
    expect(await drain(sweeper)).toBe(2);
    expect(await ids()).toEqual(Object.keys(kept));
    expect(database.usage.reads).toBe(3);
  });

  test.each([
    [{ x: null }, ['missing', 'null']],
    [{ x: { $ne: 1 } }, ['date', 'missing', 'nested', 'null', 'place', 'ref']],
    [{ x: { $exists: false } }, ['missing']],
    [{ x: { $lte: PAST } }, ['date']],
    [{ x: PAST }, ['date']],
    [{ 'x.y': 1 }, ['nested']],
    [{ x: { $in: [] } }, []],
  ])('%j has the meaning that it has on MongoDB', async (where, expired) => {
    const { put, ids, sweeperOf, admin } = await open();
    const values = {
      null: null,
      one: 1,
      date: PAST,
      nested: [{ y: 1 }],
      place: new GeoPoint(1, 1),
      ref: admin.doc('a/b'),
    };
    const records = Object.entries(values).map(([id, x]) => [id, { at: PAST, x }]);
    await put('codes', { ...Object.fromEntries(records), missing: { at: PAST } });
    const before = await ids();
    await drain(sweeperOf({ expireAt: 'at', where }));
    expect(await ids()).toEqual(before.filter((id) => !expired.includes(id)));
  });
});

describe('a missing index', () => {
  const exempt = { fieldOverrides: [{ collectionGroup: 'codes', fieldPath: 'at', ttl: true, indexes: [] }] };

  test.each([
    ['a collection group', { collection: '**/codes', expireAt: 'at' }, {}],
    ['an equality', { expireAt: 'at', where: { level: 'debug' } }, {}],
    ['both', { collection: '**/codes', expireAt: 'at', where: { level: { $in: ['debug', 'trace'] } } }, {}],
    ['an exempted field', { expireAt: 'at' }, exempt],
  ])('for %s gives the entry that serves every query', async (_, config, indexes) => {
    const { put, ids, sweeperOf, policyOf, database } = await open();
    await put('codes', { old: { at: PAST, level: 'debug' }, live: { at: FUTURE }, odd: { at: 1, level: 'debug' } });
    database.indexes = indexes;
    const sweeper = sweeperOf(config);
    const stop = sweeper.watch(() => {});
    const error = await sweeper.check().catch((thrown) => thrown);
    expect(error.code).toBe('NO_INDEX');
    await expect(sweeper.earliest({ cutoff: NOW })).rejects.toMatchObject({ hint: error.hint });

    database.indexes = JSON.parse(/\{.*\}/.exec(error.hint)[0]);
    expect(indexesFor(policyOf(config))).toMatchObject(database.indexes);
    await Promise.all([sweeper.check(), sweeper.probe(), sweeper.size(), sweeper.count(NOW, 10)]);
    expect(await sweeper.earliest({ cutoff: NOW })).toBe(PAST.getTime());
    expect(await drain(sweeper)).toBe(1);
    expect(await ids()).toEqual(['live', 'odd']);
    stop();
  });
});

describe('probe', () => {
  test('costs four reads on a healthy collection', async () => {
    const { put, sweeperOf, database } = await open();
    await put('codes', many('live', 300, { at: FUTURE }));
    expect(await sweeperOf().probe()).toEqual({ suspects: [] });
    expect(database.usage.reads).toBe(4);
  });

  test('counts each kind of misfit', async () => {
    const { put, sweeperOf } = await open();
    await put('codes', {
      ...many('millis', 40, { at: NOW }),
      ...many('none', 2, {}),
      live: { at: FUTURE },
      null: { at: null },
      seconds: { at: NOW / 1000 },
      text: { at: PAST.toISOString() },
      zero: { at: 0 },
    });
    const { suspects, otherFields } = await sweeperOf().probe();
    expect(suspects.map(({ value, count }) => [value, count])).toEqual([
      [null, 1],
      [0, 1],
      [NOW / 1000, 1],
      [NOW, 40],
      [PAST.toISOString(), 1],
      [undefined, 2],
    ]);
    expect(otherFields).toBeUndefined();
  });
});

test.each([
  ['rooms/a', /names a document/],
  ['rooms/*/messages', /wildcard/],
  ['rooms/{room}/messages', /wildcard/],
  ['**/a/b/c', /wildcard/],
  ['a//b', /not a path/],
  ['**/_shelflife', /shelflife's own/],
])('the collection %s is refused', async (collection, message) => {
  const { policyOf } = await open();
  expect(() => policyOf({ collection, expireAt: 'at' })).toThrow(message);
});

describe('the ramp', () => {
  /** Deletes as fast as it may for so many minutes, and gives the time that it reaches. */
  function strain(ramp, start, minutes) {
    let now = start;
    while (now < start + minutes * 60_000) now += ramp.reserve(100, now);
    return now;
  }

  test('starts at 500 a second and grows by half every 5 minutes of full load', () => {
    const ramp = new Ramp();
    expect([ramp.reserve(500, 0), ramp.reserve(250, 0), ramp.reserve(250, 0)]).toEqual([0, 500, 1000]);
    const later = strain(ramp, 1000, 4.9);
    expect(ramp.rate).toBe(500);
    strain(ramp, later, 5.2);
    expect(ramp.rate).toBe(1125);
  });

  test('does not grow under a trickle, and starts again after a rest', () => {
    const ramp = new Ramp();
    for (let now = 0; now < 3_600_000; now += 1000) ramp.reserve(10, now);
    expect(ramp.rate).toBe(500);
    ramp.reserve(1, strain(ramp, 3_600_000, 11) + 6 * 60_000);
    expect(ramp.rate).toBe(500);
  });
});
