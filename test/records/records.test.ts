import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { LARGEST_VALUE, LONGEST_ID } from '../../src/records/record-input.ts';
import { stores } from '../support/stores.ts';
import { NOW, openRecords } from './support.ts';

const MINUTE = 60_000;
const numbered = (count, prefix = '') => Array.from({ length: count }, (_, n) => [`${prefix}${n}`, n]);

describe.each(stores)('records on $name', (harness) => {
  test('an expired record is absent for every verb, with no worker', async () => {
    const { records, clock, stored } = await openRecords(harness);
    await records.set('reset', 'code');
    await records.set('live', 'kept', { ttl: '1h' });
    clock.advance(5 * MINUTE - 1);
    expect([await records.get('reset'), await records.ttl('reset')]).toEqual(['code', 1]);
    clock.advance(1);
    for (const verb of ['touch', 'persist']) expect(await records[verb]('reset')).toBe(false);
    expect(await records.expire('reset', '1h')).toBe(false);
    for (const verb of ['get', 'take', 'ttl']) expect(await records[verb]('reset')).toBeUndefined();
    expect(await records.getMany(['reset', 'live', 'none'])).toEqual([undefined, 'kept', undefined]);
    expect((await records.page()).entries).toEqual([
      { id: 'live', value: 'kept', deadline: new Date(NOW + 60 * MINUTE) },
    ]);
    expect(await stored()).toBe(2);
    expect(await records.deleteMany(['reset', 'none'])).toEqual([false, false]);
    expect(await stored()).toBe(1);
  });

  test.each([
    {},
    { format: 'seconds' },
    { format: 'iso' },
    { expireAt: 'meta.at' },
    { since: 'at', keep: '5m' },
    { since: 'at', keep: '5m', stamp: false },
  ])('deadlines are set, moved and removed under %j', async (policy) => {
    const { records, clock } = await openRecords(harness, policy);
    const minutesLeft = async () => (await records.ttl('a')) / MINUTE;
    await records.set('a', 1);
    clock.advance('3m');
    expect([await minutesLeft(), await records.touch('a'), await minutesLeft()]).toEqual([2, true, 5]);
    expect([await records.expire('a', '1h'), await records.touch('a'), await minutesLeft()]).toEqual([true, true, 60]);
    expect([await records.persist('a'), await records.touch('a'), await minutesLeft()]).toEqual([true, true, Infinity]);
    await records.set('a', 2, { at: new Date(NOW + 10 * MINUTE) });
    expect(await minutesLeft()).toBe(7);
    expect([await records.expire('a', '0s'), await records.get('a')]).toEqual([true, undefined]);
  });

  test('of many racers on two shelves, one takes a record and one claims an id, also an expired one', async () => {
    const { records, another, clock } = await openRecords(harness);
    const racers = [records, another().records('codes')].flatMap((one) => Array(6).fill(one));
    for (let round = 0; round < 2; round++) {
      clock.advance('5m');
      const claims = await Promise.all(racers.map((one, n) => one.set('lock', n, { ifAbsent: true })));
      expect(claims.filter(Boolean)).toHaveLength(1);
      expect(await records.get('lock')).toBe(claims.indexOf(true));
    }
    const taken = await Promise.all(racers.map((one) => one.take('lock')));
    expect(taken.filter((value) => value !== undefined)).toHaveLength(1);
  });

  test('a change of deadline never undoes a concurrent write', async () => {
    const { records, another } = await openRecords(harness);
    const other = another().records('codes');
    await records.setMany(numbered(10));
    await Promise.all(numbered(10).flatMap(([id]) => [records.expire(id, '1h'), other.set(id, 'new')]));
    expect(await records.getMany(numbered(10).map(([id]) => id))).toEqual(Array(10).fill('new'));
  });

  test('any string is an id, and any JSON comes back as it went in', async () => {
    const { records } = await openRecords(harness);
    const odd = ['', ' ', '.', '..', 'a/b', '__id__', '$x', 'A', 'a', '1', '01', 'a\0b', '\ud800', '\udc00', '\ufffd'];
    const long = ['x'.repeat(LONGEST_ID), '码'.repeat(LONGEST_ID), `${'码'.repeat(LONGEST_ID - 1)}.`];
    const ids = [...new Set([...odd, ...long, ...fc.sample(fc.string({ unit: 'binary' }), { seed: 1, numRuns: 30 })])];
    const awkward = [null, '', [], {}, { 'a.b': [null], $set: 1 }, JSON.parse('{"__proto__":1}'), '\ud800'];
    const values = [...awkward, ...fc.sample(fc.jsonValue(), { seed: 1, numRuns: ids.length })];
    const entries = ids.map((id, n) => [id, JSON.parse(JSON.stringify(values[n]))]);
    await records.setMany(entries);
    expect(await records.getMany(ids)).toEqual(entries.map(([, value]) => value));
    const listed = new Map();
    for (let page = null; !page || page.next !== undefined; ) {
      page = await records.page({ after: page?.next, limit: 7 });
      for (const { id, value } of page.entries) listed.set(id, value);
    }
    expect(listed).toEqual(new Map(entries));
  });

  test('the largest value fits, and a larger one is refused', async () => {
    const { records } = await openRecords(harness);
    const largest = 'x'.repeat(LARGEST_VALUE - 2);
    await records.set('a', largest);
    await expect(records.set('a', `${largest}x`)).rejects.toMatchObject({ code: 'TOO_BIG' });
    expect((await records.take('a')) === largest).toBe(true);
  });

  test('pages are full in spite of expired records, and batches answer in order', async () => {
    const { records, clock } = await openRecords(harness);
    await records.setMany(numbered(520, 'a'));
    await records.setMany([...numbered(5, 'b'), ['b0', 'last']], { ttl: '1h' });
    clock.advance('5m');
    expect((await records.page({ limit: 3 })).entries.map(({ value }) => value)).toEqual(['last', 1, 2]);
    expect(
      await records.setMany(
        new Map([
          ['b1', 9],
          ['a1', 9],
        ]),
        { ifAbsent: true },
      ),
    ).toEqual([false, true]);
    expect(await records.takeMany(['b2', 'a2', 'b2'])).toEqual([2, undefined, undefined]);
    const seen = [];
    for await (const { id } of records) seen.push(id) && clock.advance('30m');
    expect(seen).toEqual(['a1', 'b0']);
  });

  test('cleanOnWrite removes expired records, and none of 150 live ones', async () => {
    const { records, clock, stored } = await openRecords(harness, { cleanOnWrite: true });
    await records.setMany(numbered(150), { ttl: '1h' });
    await records.set('one more', 1, { ttl: '1h' });
    expect(await stored()).toBe(151);
    await records.setMany(numbered(25, 'short'));
    clock.advance('5m');
    await records.touch('0');
    expect(await stored()).toBeGreaterThan(151);
    for (let write = 0; write < 5; write++) await records.set('0', 0, { ttl: '1h' });
    expect(await stored()).toBe(151);
  });

  test("15 days to the end of the day are by the policy's zone, across a change of the clocks", async () => {
    const policy = { ttl: '15d', endOf: 'day', timeZone: 'America/New_York' };
    const { shelf, records, clock, stored } = await openRecords(harness, policy);
    clock.set('2027-03-01T15:00:00Z');
    await records.setMany(numbered(30));
    clock.set('2027-03-02T15:00:00Z');
    await records.set('next day', 1);
    // The clocks go forward on 14 March.
    const deadline = new Date('2027-03-17T04:00:00Z');
    expect((await records.page({ limit: 1 })).entries[0].deadline).toEqual(deadline);
    clock.set(deadline.getTime() - 1);
    expect((await shelf.sweep()).removed).toBe(0);
    clock.set(deadline);
    expect((await shelf.sweep()).removed).toBe(30);
    expect([await stored(), await records.get('next day')]).toEqual([1, 1]);
  });

  test('the earliest of several policies decides, as they stand after an update', async () => {
    const short = { collection: 'codes', since: 'at', keep: '1h' };
    const { shelf, records, clock } = await openRecords(harness, { since: 'at', keep: '1d' }, { short });
    await records.set('a', 1);
    expect(await records.ttl('a')).toBe(60 * MINUTE);
    await shelf.update({ short: { ...short, keep: '2h' } });
    clock.advance('1h');
    expect(await records.ttl('a')).toBe(60 * MINUTE);
    clock.advance('1h');
    expect([await records.touch('a'), await records.get('a')]).toEqual([false, undefined]);
  });

  test('under a held policy with a handler, an expired record is not replaced unseen', async () => {
    const { shelf, records, clock, stored } = await openRecords(harness);
    await records.setMany(numbered(101));
    shelf.onExpire('codes', () => undefined);
    clock.advance('5m');
    await expect(records.set('0', 'new')).rejects.toMatchObject({ code: 'HELD' });
    expect([await records.set('other', 1), await stored()]).toEqual([true, 102]);
  });

  test('an expired record that is replaced or deleted is delivered, and a live one is not', async () => {
    const { shelf, records, clock } = await openRecords(harness);
    const delivered = [];
    shelf.onExpire('codes', (expired) => delivered.push(...expired.map(({ data }) => data.value)));
    await records.setMany(numbered(3));
    await records.set('live', 'first', { ttl: '1h' });
    clock.advance('5m');
    await records.setMany([
      ['0', 'new'],
      ['live', 'second'],
    ]);
    await records.set('1', 'new', { ifAbsent: true });
    await records.delete('2');
    await shelf.sweep();
    expect(delivered.sort()).toEqual(['0', '1', '2']);
    expect(await records.getMany(['0', '1', '2', 'live'])).toEqual(['new', 'new', undefined, 'second']);
  });
});

test('gives a slow loop the records that were renewed after their page was read', async () => {
  const { records, clock } = await openRecords(stores.find(({ name }) => name === 'sqlite'));
  await records.setMany(Object.entries({ a: 1, b: 2, c: 3 }));
  const seen = [];
  for await (const { id, value } of records) {
    seen.push([id, value]);
    if (id !== 'a') continue;
    await records.set('c', 4, { ttl: '1h' });
    await clock.advance('10m');
  }
  expect(seen).toEqual([
    ['a', 1],
    ['c', 4],
  ]);
});
