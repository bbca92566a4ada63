import { expect, it } from 'vitest';
import { DAY, findings, open } from './support.ts';

const rows = (count) => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})`;

it('reports free space once there is much of it', async () => {
  const db = await open('sqlite');
  db.client.exec(`CREATE TABLE blobs AS ${rows(80)} SELECT zeroblob(100000) AS body FROM n`);
  expect(await findings(db.shelf())).toEqual([]);
  db.client.exec('DELETE FROM blobs');
  expect(await findings(db.shelf())).toMatchObject([{ code: 'free-space', fix: expect.stringContaining('VACUUM') }]);
});

it('estimates from a large table, and passes over views and virtual tables', async () => {
  const db = await open('sqlite');
  db.client.exec(`CREATE TABLE "令牌" AS ${rows(20_000)} SELECT datetime('now', '-9 days') AS "过期时间" FROM n;
    CREATE VIEW seen AS SELECT * FROM "令牌"; CREATE VIRTUAL TABLE words USING fts5(text)`);
  const found = await findings(db.shelf());
  expect(found).toMatchObject([
    { code: 'no-rule', count: 20_000, estimate: true, fix: expect.stringContaining('format: iso') },
  ]);
});

it('converts inside JSON and explains by a key of two parts', async () => {
  const db = await open('sqlite');
  db.client.exec(`CREATE TABLE t (a, b, Data, PRIMARY KEY (a, b)) WITHOUT ROWID;
    INSERT INTO t VALUES (1, 'x', '{"at":"2099-01-01 00:00:00","n":1}')`);
  const shelf = db.shelf({ t: { since: 'data.at', keep: '1d' } });
  expect(await shelf.apply({ fix: true })).toMatchObject({ ok: true });
  expect(db.client.prepare('SELECT data FROM t').pluck().get()).toBe(`{"at":${Date.UTC(2099, 0, 1)},"n":1}`);
  expect((await shelf.explain('t', '1,x')).deadline.at).toBe(Date.UTC(2099, 0, 1) + DAY);
  await expect(shelf.explain('t', '1')).rejects.toThrow('2 parts');
});

it('never lets a conversion replace another row', async () => {
  const db = await open('sqlite');
  db.client.exec('CREATE TABLE t (at UNIQUE ON CONFLICT REPLACE); INSERT INTO t VALUES (4000000001), (4000000001000)');
  expect(await db.shelf({ t: { expireAt: 'at' } }).apply({ fix: true })).toMatchObject({ ok: false });
  expect(db.client.prepare('SELECT count(*) FROM t').pluck().get()).toBe(2);
});

it('says that a TEXT column cannot take numbers', async () => {
  const db = await open('sqlite');
  db.client.exec("CREATE TABLE t (at TEXT); INSERT INTO t VALUES ('2020-01-01 00:00:00')");
  const { problems } = await db.shelf({ t: { expireAt: 'at' } }).apply({ fix: true });
  expect(problems).toMatchObject([{ fix: expect.stringContaining('format: iso') }]);
});

it('does not take a row on hold for one that is overdue', async () => {
  const db = await open('sqlite');
  db.client.exec('CREATE TABLE t (at INTEGER, Hold BOOLEAN); INSERT INTO t VALUES (1.6e12, TRUE)');
  const shelf = db.shelf({ t: { expireAt: 'at', where: { hold: { $ne: true } } } });
  await shelf.apply();
  expect(await findings(shelf)).toEqual([]);
});
