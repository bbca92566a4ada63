import Database from 'better-sqlite3';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { readTime } from '../../src/policy/time-format.ts';
import { sqlite } from '../../src/stores/sqlite/index.ts';
import { isoTimeSql } from '../../src/stores/sqlite/sqlite-iso.ts';
import { application, FUTURE, fill, NOW, PAST, shelfOn } from './support.ts';

test.each([
  ['millis', FUTURE],
  ['seconds', FUTURE / 1000],
  ['iso', "'2027-01-04 20:00:01+08:00'"],
])('a prepared statement stops seeing a row at its deadline, as %s', async (format, at) => {
  const { path, db } = application(`CREATE TABLE codes (id, at, used);
    INSERT INTO codes VALUES ('code', ${at}, 0), ('never', NULL, 0), ('marker', -1, 0), ('junk', '2020-02-30', 0)`);
  const { shelf, clock } = shelfOn(path, { codes: { expireAt: 'at', format } });
  const guard = shelf.guard('codes');
  const read = db.prepare(`SELECT id FROM ${await guard.view()}`).pluck();
  const use = db.prepare(`UPDATE codes AS c SET used = used + 1 WHERE id = 'code' AND ${await guard.condition('c')}`);
  clock.set(FUTURE - 1);
  expect([read.all(), use.run().changes]).toEqual([['code', 'never', 'marker', 'junk'], 1]);
  clock.set(FUTURE);
  expect([read.all(), use.run().changes]).toEqual([['never', 'marker', 'junk'], 0]);
});

test("the view goes by SQLite's clock, for any connection, with shelflife gone", async () => {
  const { path, db, column } = application('CREATE TABLE codes (id, at)');
  const shelf = shelflife({ store: sqlite(path), policies: { codes: { expireAt: 'at' } } });
  expect(await shelf.guard('codes').view()).toBe('codes_live');
  await shelf.close();
  db.exec(`INSERT INTO codes VALUES ('soon', ${Date.now() + 50}), ('later', ${Date.now() + 3_600_000})`);
  await expect.poll(() => column('SELECT id FROM codes_live')).toEqual(['later']);
});

test("on the user's connection it is temporary, and needs no right to write", async () => {
  const { path, column } = application('CREATE TABLE codes (at); INSERT INTO codes VALUES (1e12), (9e12)');
  const db = new Database(path, { readonly: true });
  onTestFinished(() => void db.close());
  const shelf = shelflife({ store: sqlite(db), policies: { codes: { expireAt: 'at' } } });
  expect(db.prepare(`SELECT at FROM ${await shelf.guard('CODES').view()}`).all()).toEqual([{ at: 9e12 }]);
  expect(column('SELECT name FROM sqlite_schema')).toEqual(['codes']);
});

test('any policy hides a row, and the view follows an update', async () => {
  const { path, column } = application(`CREATE TABLE logs (level, made);
    INSERT INTO logs VALUES ('debug', ${NOW - 7_200_000}), ('info', ${NOW - 7_200_000}), ('old', ${NOW - 9e7})`);
  const debug = { collection: 'logs', since: 'made', keep: '1h', where: { level: 'debug' } };
  const { shelf } = shelfOn(path, { logs: { since: 'made', keep: '1d' }, debug });
  await shelf.guard('logs').view();
  expect(column('SELECT level FROM logs_live')).toEqual(['info']);
  await shelf.update({ debug: { ...debug, keep: '3h' } });
  expect(column('SELECT level FROM logs_live')).toEqual(['debug', 'info']);
});

test("it refuses a table with no policy, and never replaces the user's own view", async () => {
  const { path, column } = application("CREATE TABLE codes (at); CREATE VIEW codes_live AS SELECT 'mine'");
  const { shelf } = shelfOn(path, { codes: { expireAt: 'at' } });
  expect(() => shelf.guard('code')).toThrow(/No policy covers/);
  await expect(shelf.guard('codes').view()).rejects.toThrow(/already has/);
  expect(column('SELECT * FROM codes_live')).toEqual(['mine']);
});

test.each(['UTC', '+08:00', 'America/New_York', 'Australia/Lord_Howe'])(
  'SQL reads text as a sweep does, in %s',
  (zone) => {
    const read = new Database(':memory:').prepare(
      `SELECT ${isoTimeSql('t.text', zone, NOW)} FROM (SELECT ? AS text) t`,
    );
    const parts = [
      ['2027-03-14', '2027-11-07', '2027-04-04', '2027-10-03', '2028-02-29', '2027-02-29', '0001-01-01', '2027-13-01'],
      ['T', 'T', ' ', ' ', 't'],
      ['00:59', '01:00', '01:30', '01:59', '02:00', '02:29', '02:30', '03:00', '23:59', '24:00', '12:60'],
      [
        '',
        '',
        ':00',
        ':59',
        ':60',
        ':01.5',
        ':01,250',
        ':59.9999',
        ':00.000000000001',
        ':00.0000000000001',
        ':01.',
        '.5',
      ],
      ['', '', '', ' ', '  '],
      [
        '',
        '',
        '',
        'Z',
        'z',
        'UTC',
        'GMT',
        'utc',
        '+08',
        '-0530',
        '+05:45',
        '+14:00',
        '-14:01',
        '+08:',
        '+8',
        'Z\0',
        'Z\n',
      ],
    ].map((choices) => fc.constantFrom(...choices));
    const text = fc.tuple(...parts).map((pieces) => pieces.join(''));
    const cut = fc.tuple(text, fc.nat(30)).map(([whole, length]) => whole.slice(0, length));
    fc.assert(
      fc.property(
        fc.oneof(text, text, cut, fc.constantFrom('now', 2461410, NOW, null, Buffer.from('2027-01-01'))),
        (value) => {
          const time = readTime(value, { format: 'iso', textZone: zone });
          expect(read.pluck().get(value)).toBe(typeof time === 'number' ? time : null);
        },
      ),
      { seed: 4, numRuns: 4000 },
    );
  },
);

test.each([
  ['millis', PAST, FUTURE],
  ['iso', "'2027-01-04 19:59:59+08:00'", "'2027-01-04 12:00:01'"],
])('makeWay frees the key of an expired row, and of no other, with its event: %s', async (format, past, future) => {
  const { path, column } = application(`CREATE TABLE codes (phone TEXT, kind, at, UNIQUE (phone, kind));
    INSERT INTO codes VALUES ('1', 'sms', ${past}), ('1', 'call', ${past}), ('2', 'sms', ${future})`);
  const { shelf, sweep } = shelfOn(path, { codes: { expireAt: 'at', format } });
  const kinds = [];
  shelf.onExpire('codes', (records) => void kinds.push(...records.map(({ data }) => data.kind)));
  const codes = shelf.guard('codes');
  expect([await codes.makeWay({ phone: 1, kind: 'sms' }), await codes.makeWay({ phone: '2' })]).toEqual([1, 0]);
  expect(column('SELECT phone || kind FROM codes ORDER BY 1')).toEqual(['1call', '2sms']);
  await sweep();
  expect(kinds.sort()).toEqual(['call', 'sms']);

  for (const key of [undefined, {}, '1', { phone: undefined }]) {
    await expect(codes.makeWay(key)).rejects.toMatchObject({ code: 'USAGE' });
  }
  await expect(codes.makeWay({ fone: '1' })).rejects.toMatchObject({ hint: 'Did you mean "phone"?' });
});

test('makeWay removes nothing by a policy that is held', async () => {
  const { path, column } = application(`CREATE TABLE codes (id PRIMARY KEY, at); ${fill('codes', 101, `n, ${PAST}`)}`);
  const { shelf } = shelfOn(path, { codes: { expireAt: 'at' } });
  await expect(shelf.guard('codes').makeWay({ id: 1 })).rejects.toMatchObject({ code: 'HELD' });
  expect(column('SELECT count(*) FROM codes')).toEqual([101]);
});
