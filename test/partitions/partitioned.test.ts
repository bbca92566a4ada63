import { describe, expect, test, vi } from 'vitest';
import { partitionStoreOf } from '../../src/partitions/catalog.ts';
import { coreOf } from '../../src/shelflife.ts';
import { openShelf, partitionStores } from './support.ts';

const HOUR = 3_600_000;
const NOW = Date.parse('2027-01-04T12:00:00Z');

test('on SQLite, a value that JSON would change is refused, and a date becomes text', async () => {
  const { shelf } = await openShelf(partitionStores.find(({ name }) => name === 'sqlite').open);
  const logs = shelf.partitioned('logs');
  const id = await logs.insert({ seen: new Date(NOW) });
  const circle = {};
  circle.self = circle;
  for (const value of [1n, circle, Number.NaN, new Map([[1, 2]]), Buffer.of(1), new Date(Number.NaN)]) {
    await expect(logs.insert({ value })).rejects.toMatchObject({ code: 'USAGE' });
    await expect(logs.update(id, { value })).rejects.toMatchObject({ code: 'USAGE' });
  }
  expect(await logs.get(id)).toEqual({ seen: '2027-01-04T12:00:00.000Z' });
  expect((await logs.find()).records).toHaveLength(1);
});

describe.each(partitionStores)('$name', ({ name, open }) => {
  async function openLogs(policy = {}) {
    const opened = await openShelf(open, { since: 'at', format: 'millis', ...policy });
    const { tables } = await partitionStoreOf(coreOf(opened.shelf));
    return { ...opened, tables, logs: opened.shelf.partitioned('logs') };
  }

  test('a record is filed by its time, and found by its id', async () => {
    const { logs, left } = await openLogs({ timeZone: 'Asia/Shanghai' });
    const id = await logs.insert({ text: '你好', tags: ['a'], gone: 1, nothing: undefined });
    await logs.insert({ at: NOW + 4 * HOUR });
    const names = ['logs/2027/01/03', 'logs/2027/01/04', 'logs/2027/01/05'];
    expect(await left(names)).toEqual(names.slice(1));
    expect(await logs.update(id, { text: 'hello', gone: undefined, at: NOW })).toBe(true);
    expect(await logs.update(id, {})).toBe(true);
    expect(await logs.get(id)).toEqual({ text: 'hello', tags: ['a'], at: NOW });
    expect([await logs.delete(id), await logs.delete(id), await logs.update(id, { a: 1 })]).toEqual([
      true,
      false,
      false,
    ]);
    expect(await logs.get(id)).toBeUndefined();
  });

  test('what is not an id, or leads to no partition, finds nothing and makes nothing', async () => {
    const { logs, shelf } = await openLogs();
    const nowhere = `a${(NOW + 99 * HOUR).toString(36).padStart(9, '0')}${'0'.repeat(24)}`;
    for (const id of ['', '../x', { $ne: null }, undefined, nowhere, `a${'z'.repeat(9)}${'0'.repeat(24)}`]) {
      expect([await logs.get(id), await logs.update(id, { a: 1 }), await logs.delete(id)]).toEqual([
        undefined,
        false,
        false,
      ]);
    }
    expect(await logs.find()).toEqual({ records: [], next: undefined });
    expect((await shelf.sweep()).ok).toBe(true);
  });

  test('a range is read in order and in pages, from the partitions that it overlaps', async () => {
    const { logs, tables } = await openLogs({ indexes: ['odd', ['meta.n', 'odd']] });
    const numbers = Array.from({ length: 40 }, (_, n) => n);
    await logs.insertMany(numbers.map((n) => ({ at: NOW + (n >> 1) * 6 * HOUR, odd: n % 2 === 1, meta: { n } })));
    async function readAll(query) {
      const found = [];
      let page = { next: undefined, records: [] };
      do {
        page = await logs.find({ ...query, after: page.next });
        found.push(...page.records);
      } while (page.next);
      return found.map(({ data }) => data.meta.n);
    }
    expect(await readAll({ limit: 7 })).toEqual(numbers);
    expect(await readAll({ limit: 5, order: 'desc' })).toEqual(numbers.toReversed());
    expect(await readAll({ limit: 6, where: { odd: true } })).toEqual(numbers.filter((n) => n % 2));
    expect(await readAll({ where: { 'meta.n': 3, absent: null } })).toEqual([3]);
    expect(await readAll({ where: { odd: 1 } })).toEqual([]);

    const reads = vi.spyOn(tables, 'find');
    expect(await readAll({ from: new Date(NOW + 30 * HOUR), to: NOW + 42 * HOUR })).toEqual([10, 11, 12, 13]);
    await logs.find({ limit: 2, order: 'desc' });
    expect(reads.mock.calls.map(([partition]) => partition.slice(-2))).toEqual(['05', '06', '09']);
  });

  test.each([
    ['its own deadline, with `since`', {}, '7d'],
    ["its partition's deadline, without", { since: undefined }, '7d12h'],
  ])('a record is hidden at %s', async (_, policy, life) => {
    const { logs, clock, left } = await openLogs(policy);
    const id = await logs.insert({ text: 'hello' });
    clock.advance(life);
    clock.advance(-1);
    expect((await logs.find()).records).toMatchObject([{ id, at: new Date(NOW), data: await logs.get(id) }]);
    clock.advance(1);
    expect([await logs.get(id), await logs.update(id, { a: 1 }), await logs.delete(id)]).toEqual([
      undefined,
      false,
      false,
    ]);
    expect((await logs.find()).records).toEqual([]);
    expect(await left(['logs/2027/01/04'])).toHaveLength(1);
  });

  test('a late write is refused whole', async () => {
    const { logs } = await openLogs();
    await expect(logs.insertMany([{ at: NOW }, { at: NOW - 200 * HOUR }])).rejects.toThrow(
      /"logs\/2026\/12\/27" expired/,
    );
    expect((await logs.find()).records).toEqual([]);
  });

  test('a write that a drop overtakes fails, and what it leaves goes too', async () => {
    const { logs, shelf, clock, tables, left } = await openLogs();
    await logs.insert({ text: 'first' });
    const { insert } = tables;
    vi.spyOn(tables, 'insert').mockImplementation(async (...args) => {
      clock.advance('8d');
      await shelf.sweep();
      return insert(...args);
    });
    await expect(logs.insert({ text: 'late' })).rejects.toThrow(/expired/);
    await shelf.sweep();
    expect(await left(['logs/2027/01/04'])).toEqual([]);
  });

  test('bad input is refused', async () => {
    const { logs } = await openLogs();
    const id = await logs.insert({ text: 'hello' });
    const calls = [
      ...['text', null, [], { at: 'soon' }, { at: NOW / 1000 }, { at: null }, { _id: 1 }].map((one) =>
        logs.insert(one),
      ),
      ...[{ at: NOW + 1 }, { at: undefined }, { 'a.b': 1 }, { $inc: 1 }].map((fields) => logs.update(id, fields)),
      ...[{ limit: 0 }, { after: 'x' }, { from: '2027' }, { where: { a: { $ne: 1 } } }].map((query) =>
        logs.find(query),
      ),
      ...[{ filter: { user: 'u1' } }, { where: 'u1' }, { where: null }, null].map((query) => logs.find(query)),
      ...[{ at: new Date(Number.NaN) }, { time: NOW }, new Date(NOW), null].map((options) => logs.insert({}, options)),
      logs.insertMany({ text: 'hello' }),
    ];
    const codes = (await Promise.allSettled(calls)).map(({ reason }) => reason?.code);
    expect(codes).toEqual(calls.map(() => 'USAGE'));
    expect((await logs.find()).records).toMatchObject([{ data: { text: 'hello', at: NOW } }]);
  });

  if (name !== 'rtdb') {
    test('a new partition has the declared indexes', async () => {
      const { logs, fixture } = await openLogs({ indexes: ['user', ['level', 'meta.host']] });
      await logs.insert({ user: 'u1' });
      const indexes =
        name === 'mongodb'
          ? (await fixture.client.collection('logs/2027/01/04').indexes())
              .slice(1)
              .map(({ key }) => JSON.stringify(key))
          : fixture.client
              .prepare("SELECT sql FROM sqlite_schema WHERE type = 'index' AND sql LIKE '%logs/%'")
              .pluck()
              .all();
      expect(indexes).toEqual([expect.stringMatching(/user/), expect.stringMatching(/level.*meta.*host/)]);
    });
  }
});
