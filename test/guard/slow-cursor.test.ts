import { expect, test } from 'vitest';
import { FUTURE, NOW, useDatabase } from './setting.ts';

const setting = useDatabase();
const SOON = new Date(NOW + 1000);
const record = (name, at, more = {}) => ({
  _id: name,
  name,
  meta: { at, by: 'me' },
  list: [{ n: 1 }, { n: 2 }],
  ...more,
});
const RECORDS = [record('a', SOON), record('b', SOON), record('c', FUTURE), record('d', SOON), record('e', null)];
const POLICY = { expireAt: 'meta.at', where: { hold: { $ne: true } } };
const names = (records) => records.map(({ name }) => name).join('');

async function drain(next) {
  const records = [];
  for (let one = await next(); one; one = await next()) records.push(one);
  return records;
}

test.each([
  ['next', (cursor) => drain(() => cursor.next())],
  ['tryNext', (cursor) => drain(() => cursor.tryNext())],
  ['hasNext', (cursor) => drain(async () => (await cursor.hasNext()) && cursor.next())],
  ['toArray', (cursor) => cursor.toArray()],
  ['stream', (cursor) => cursor.stream().toArray()],
  ['readBufferedDocuments', async (cursor) => [...cursor.readBufferedDocuments(), ...(await cursor.toArray())]],
])('%s passes over what has expired since the query ran', async (_, rest) => {
  const { guarded, clock } = await setting(POLICY, RECORDS);
  const cursors = [
    guarded.find(),
    guarded.find().batchSize(2).limit(5),
    guarded.find().map(({ name }) => ({ name })),
    guarded.aggregate([{ $sort: { name: 1 } }, { $set: { seen: true } }]),
  ];
  for (const cursor of cursors) expect((await cursor.next()).name).toBe('a');
  clock.advance('1s');
  for (const cursor of cursors) expect(names(await rest(cursor))).toBe('ce');
});

test('a record that was renewed or put on hold in time is still handed out, until its new deadline', async () => {
  const { guarded, raw, clock } = await setting(POLICY, [...RECORDS, record('f', SOON)]);
  const cursor = guarded.find();
  await cursor.next();
  await raw.updateMany({ name: { $in: ['b', 'f'] } }, { $set: { 'meta.at': new Date(NOW + 2000) } });
  await raw.updateOne({ name: 'd' }, { $set: { hold: true } });
  clock.advance('1s');
  expect((await cursor.next()).name).toBe('b');
  clock.advance('1s');
  expect(names(await cursor.toArray())).toBe('cde');
  cursor.rewind();
  expect(names(await cursor.toArray())).toBe('cde');
});

test('the record that hasNext has announced is given', async () => {
  const { guarded, clock } = await setting(POLICY, RECORDS);
  const cursor = guarded.find({ name: { $in: ['a', 'b'] } });
  expect(await cursor.hasNext()).toBe(true);
  clock.advance('1s');
  expect([(await cursor.next()).name, await cursor.hasNext()]).toEqual(['a', false]);
});

test('any projection gives what the driver gives', async () => {
  const { guarded, raw, clock } = await setting(POLICY, RECORDS);
  const match = { $elemMatch: { n: 2 } };
  const projections = [
    ...[{ name: 1 }, { name: 1, _id: 0 }, { _id: 1 }, { _id: 0 }, { meta: 0 }, { meta: 0, _id: 1 }, ['name'], {}],
    ...[{ 'meta.by': 1 }, { 'meta.at': 0 }, { meta: { at: false } }, { meta: '$name' }, { _id: '$meta.by' }],
    ...[{ list: { $slice: 1 } }, { list: { $slice: 1 }, _id: 1 }, { list: { $slice: 1 }, _id: 0 }, { 'list.$': 1 }],
    ...[{ list: match }, { list: match, _id: 0 }, { list: match, meta: 0 }, { n: { $slice: ['$list', 1] } }],
  ];
  for (const projection of projections) {
    clock.set(NOW);
    const [a, , c, , e] = await raw.find({ 'list.n': 1 }, { projection }).toArray();
    const cursor = guarded.find({ 'list.n': 1 }, { projection });
    const first = await cursor.next();
    clock.advance('1s');
    expect([first, ...(await cursor.toArray())], JSON.stringify(projection)).toStrictEqual([a, c, e]);
  }
});

test('a result that is not one of the records is kept, whatever it holds', async () => {
  const { guarded, clock } = await setting(POLICY, RECORDS);
  const cursor = guarded.aggregate([{ $set: { _id: { $toUpper: '$name' }, 'meta.at': SOON } }]);
  await cursor.next();
  clock.advance('1s');
  expect(names(await cursor.toArray())).toContain('c');
});
