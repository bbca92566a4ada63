import Database from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { matchesWhere } from '../../src/policy/where.ts';
import { sqlite } from '../../src/stores/sqlite/index.ts';
import { bindable } from '../../src/stores/sqlite/sqlite-sql.ts';
import { manualClock } from '../../src/testing/index.ts';
import { application, FUTURE, fill, NOW, PAST, shelfOn } from './support.ts';

const plain = fc.constantFrom(0, 1, -1, 5, 1.5, '1', '5', 'a', 'A', 'a ', '', "'", 'a\0b', 'é');
const scalar = fc.oneof({ arbitrary: plain, weight: 3 }, fc.constantFrom(null, true, false));
const condition = fc.oneof(
  fc.tuple(fc.constantFrom('$eq', '$ne'), scalar),
  fc.tuple(fc.constantFrom('$in', '$nin'), fc.array(scalar, { maxLength: 3 })),
  fc.tuple(fc.constantFrom('$lt', '$lte', '$gt', '$gte'), plain),
  fc.tuple(fc.constant('$exists'), fc.boolean()),
);

/** The rows, by number, that the guard shows and that a sweep leaves. */
async function survivors(type, cells, where) {
  const db = new Database(':memory:');
  db.exec(`CREATE TABLE t (n, at, value ${type})`);
  for (const [n, cell] of cells.entries()) db.prepare('INSERT INTO t VALUES (?, ?, ?)').run(n, PAST, cell);
  const stored = db.prepare('SELECT value FROM t').pluck().all();
  const shelf = shelflife({ store: sqlite(db), policies: { t: { expireAt: 'at', where } }, clock: manualClock(NOW) });
  const select = (from) => db.prepare(`SELECT n FROM ${from} ORDER BY n`).pluck().all();
  const { error } = (await shelf.sweep({ approve: true })).policies[0];
  const shown = error ? select('t') : select(await shelf.guard('t').view());
  await shelf.close();
  expect(select('t')).toEqual(shown);
  return { shown, stored, error };
}

const unmatched = (records, test) => records.flatMap((record, n) => (matchesWhere([test], record) ? [] : [n]));

test("a column of any affinity and collation has MongoDB's meaning", async () => {
  const type = fc.constantFrom('', 'TEXT', 'INTEGER', 'REAL', 'TEXT COLLATE NOCASE', 'COLLATE RTRIM');
  const asNumber = (value) =>
    Array.isArray(value) ? value.map(asNumber) : typeof value === 'boolean' ? +value : value;
  await fc.assert(
    fc.asyncProperty(type, fc.array(scalar, { minLength: 12 }), condition, async (type, values, [operator, value]) => {
      const where = { value: { [operator]: value } };
      const { shown, stored, error } = await survivors(type, asNumber(values).map(bindable), where);
      if (error) {
        expect([operator, error.message]).toEqual([
          expect.stringMatching(/^\$n/),
          expect.stringMatching(/never holds/),
        ]);
        expect(shown).toHaveLength(values.length);
        return;
      }
      const records = stored.map((cell) => (cell === null ? {} : { value: cell }));
      const meant = operator === '$exists' ? value : asNumber(value);
      expect(shown).toEqual(unmatched(records, { field: 'value', operator, value: meant }));
    }),
    { seed: 2, numRuns: 200 },
  );
});

test.each([
  ['TEXT', 'true', { $ne: true }],
  ['VARCHAR(9)', 7, { $nin: ['a', 7] }],
  ['INTEGER', 7, { $ne: '7' }],
  ['BIGINT', 2n ** 60n, { $ne: String(2n ** 60n) }],
  ['DECIMAL', 1.5, { $nin: ['1.5'] }],
])('a %s column that holds %s is not emptied by %j, which it can never equal', async (type, cell, value) => {
  const { shown, error } = await survivors(type, [bindable(cell), null], { value });
  expect(error).toMatchObject({ code: 'UNSUPPORTED', message: expect.stringContaining('never holds') });
  expect(shown).toEqual([0, 1]);
});

test.each([
  ['TEXT', 'true', { $nin: [true, 'true'] }],
  ['TEXT', 7, { $ne: '7' }],
  ['INTEGER', 7, { $nin: [7, '7'] }],
  ['DATETIME', '2020-01-01', { $ne: '2020-01-01' }],
  ['BOOLEAN', 1, { $ne: true }],
  ['ANY', 'x', { $nin: ['7', 'x'] }],
])('a %s column that holds %s is spared by %j', async (type, cell, value) => {
  expect(await survivors(type, [bindable(cell), null], { value })).toMatchObject({ shown: [0], error: undefined });
});

test("a path into JSON has MongoDB's meaning, arrays included", async () => {
  const held = fc.oneof(scalar, fc.array(scalar, { maxLength: 3 }), fc.constantFrom(undefined, {}));
  await fc.assert(
    fc.asyncProperty(fc.array(held, { minLength: 12 }), condition, async (values, [operator, value]) => {
      const texts = values.map((x) => JSON.stringify({ x }));
      const { shown, error } = await survivors('TEXT', texts, { 'value.x': { [operator]: value } });
      expect(error).toBeUndefined();
      const records = texts.map((text) => JSON.parse(text));
      expect(shown).toEqual(unmatched(records, { field: 'x', operator, value }));
    }),
    { seed: 3, numRuns: 200 },
  );
});

test('a record whose hold cannot be read is spared', async () => {
  const cells = ['{"a":{}}', '{"a":[{"hold":true}]}', '{"a":{"hold":tr', Buffer.from([0xcc, 0x17]), null];
  expect((await survivors('', cells, { 'value.a.hold': { $ne: true } })).shown).toEqual([1, 2, 3]);
});

const logs = `CREATE TABLE t (level TEXT, at); ${fill('t', 40, `iif(n % 2, 'debug', 'info'), iif(n > 20, ${FUTURE}, ${PAST})`)}`;
const ownIndexes = "SELECT sql FROM sqlite_schema WHERE tbl_name = 't' AND name GLOB '_shelflife*'";

test.each([
  ['(level, at)', 0],
  ["(at) WHERE level = 'debug'", 0],
  ["(at) WHERE level = 'info'", 1],
  ['(at, level)', 1],
  ['(at)', 1],
])('beside an index on %s, `where` needs %i of its own', async (index, needed) => {
  const { path, column } = application(`${logs} CREATE INDEX mine ON t ${index}`);
  expect(await shelfOn(path, { t: { expireAt: 'at', where: { level: 'debug' } } }).sweep()).toMatchObject({
    removed: 10,
  });
  expect(column(ownIndexes)).toEqual(Array(needed).fill(expect.stringContaining('WHERE')));
  expect(column('SELECT count(*) FROM t')).toEqual([30]);
});

test('an edited `where` replaces its partial index', async () => {
  const { path, column } = application(logs);
  for (const level of ['debug', 'info']) await shelfOn(path, { t: { expireAt: 'at', where: { level } } }).sweep();
  expect(column(ownIndexes)).toEqual([expect.stringContaining("'info'")]);
});

test('a date in `where` is refused', () => {
  const policies = { t: { expireAt: 'at', where: { made: { $lt: new Date() } } } };
  expect(() => shelflife({ store: sqlite(':memory:'), policies })).toThrow(/no dates/);
});
