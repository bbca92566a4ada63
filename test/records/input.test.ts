import { expect, onTestFinished, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { ShelflifeError } from '../../src/policy/error.ts';
import { gathered } from '../../src/records/gathered-table.ts';

function open(policies) {
  const shelf = shelflife({ store: 'sqlite::memory:', policies });
  onTestFinished(() => shelf.close());
  return shelf.records('codes');
}

const circular = {};
circular.self = circular;

test.each([
  ['a number as id', (codes) => codes.set(5, 1), /must be a string/],
  ['a very long id', (codes) => codes.get('x'.repeat(1001)), /limit is 1000/],
  ['undefined', (codes) => codes.set('a', undefined), /holds undefined/],
  ['a Date', (codes) => codes.set('a', { at: new Date() }), /instance of Date/],
  ['a Map', (codes) => codes.set('a', [new Map()]), /instance of Map/],
  ['NaN', (codes) => codes.set('a', { n: Number.NaN }), /holds NaN/],
  ['a bigint', (codes) => codes.set('a', 1n), /cannot be written as JSON/],
  ['a circle', (codes) => codes.set('a', circular), /cannot be written as JSON/],
  ['a ttl with no unit', (codes) => codes.set('a', 1, { ttl: 300 }), /has no unit/],
  ['a ttl in place of the options', (codes) => codes.set('a', 1, '5m'), /must be an object/],
  ['a misspelt option', (codes) => codes.set('a', 1, { tll: '5m' }), /Unknown option "tll"/],
  ['both ttl and at', (codes) => codes.set('a', 1, { ttl: '5m', at: new Date() }), /not both/],
  ['seconds as at', (codes) => codes.set('a', 1, { at: 1_800_000_000 }), /not a time/],
  ['an invalid Date', (codes) => codes.expire('a', new Date('soon')), /not a time/],
  ['expire with no time', (codes) => codes.expire('a'), /is empty/],
  ['touch with no ttl', (codes) => codes.touch('a'), /no `ttl`/],
  ['a string as list', (codes) => codes.deleteMany('abc'), /takes a list/],
  [
    'one bad entry in a batch',
    (codes) =>
      codes.setMany([
        ['a', 1],
        ['b', undefined],
      ]),
    /holds undefined/,
  ],
  ['a page of 0', (codes) => codes.page({ limit: 0 }), /cannot hold 0/],
])('%s is refused, and nothing changes', async (_, call, message) => {
  const codes = open({ codes: { expireAt: 'at' } });
  await codes.set('a', 'kept');
  await expect(call(codes)).rejects.toMatchObject({ name: 'ShelflifeError', message: expect.stringMatching(message) });
  expect((await codes.page()).entries).toEqual([{ id: 'a', value: 'kept', deadline: undefined }]);
});

test.each([
  [{ codes: { expireAt: 'value' } }, /something else in "value"/],
  [{ codes: { expireAt: 'at', where: { 'value.hold': { $ne: true } } } }, /`where`/],
  [{ codes: { expireAt: 'at' }, old: { collection: 'codes', since: 'made', keep: '1d' } }, /another field/],
  [{ codes: { partitions: 'codes_{yyyy}{MM}{dd}', keep: '1d' } }, /partitions/],
])('records() refuses %j', (policies, message) => {
  expect(() => open(policies)).toThrow(message);
});

test("concurrent reads share a request, and one record's fault fails only its own", async () => {
  const requests = [];
  const getMany = async (ids) => {
    requests.push(ids);
    if (ids.includes('bad')) throw new ShelflifeError('FORMAT', 'Unreadable.');
    return ids.map((id) => ({ id }));
  };
  const table = gathered({ getMany, get: async (id) => (await getMany([id]))[0] });
  expect(await Promise.all(['a', 'b'].map(table.get))).toEqual([{ id: 'a' }, { id: 'b' }]);
  expect(requests).toEqual([['a', 'b']]);
  const settled = await Promise.allSettled(['a', 'bad'].map(table.get));
  expect(settled.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
});
