import { describe, expect, test } from 'vitest';
import { coreOf } from '../../src/shelflife.ts';
import { quote } from '../../src/stores/sqlite/sqlite-sql.ts';
import { application, FUTURE, fill, NOW, PAST, shelfOn } from './support.ts';

const iso = (time) => new Date(time).toISOString();

describe('columns of any affinity', () => {
  test.each(['INTEGER', 'REAL', 'NUMERIC', 'DATETIME', 'BLOB', ''])(
    'numbers in a column of type "%s"',
    async (type) => {
      const { path, column } = application(`CREATE TABLE t (id, at ${type});
      INSERT INTO t VALUES ('past', ${PAST}), ('now', ${NOW}), ('just after', ${NOW}.5), ('future', ${FUTURE}),
        ('zero', 0), ('seconds', ${PAST / 1000}), ('text', '${iso(PAST)}'), ('blob', x'01'), ('null', NULL)`);
      const report = await shelfOn(path, { t: { expireAt: 'at' } }).sweep();
      expect(column('SELECT id FROM t')).toEqual(['just after', 'future', 'zero', 'seconds', 'text', 'blob', 'null']);
      expect(report.stuck.flatMap(({ fits }) => fits ?? []).sort()).toEqual(['iso', 'seconds']);
    },
  );

  test('a TEXT column, in which "17000000000000" sorts before now, loses nothing and is reported', async () => {
    const { path, column } = application(`CREATE TABLE t (at VARCHAR(20)); CREATE INDEX by_at ON t (at);
      INSERT INTO t VALUES (17000000000000), (${PAST}), ('1500-01-01')`);
    const report = await shelfOn(path, { t: { expireAt: 'at' } }).sweep();
    expect(column('SELECT count(*) FROM t')).toEqual([3]);
    expect(report.stuck[0]).toMatchObject({ reason: 'type', attention: true });
  });

  test.each(['TEXT', 'DATETIME', 'INTEGER', 'TEXT COLLATE NOCASE'])('ISO text in a column of type %s', async (type) => {
    const { path, column } = application(`CREATE TABLE t (id, at ${type}); CREATE INDEX by_at ON t (at);
      INSERT INTO t VALUES ('space', '2027-01-04 11:59:59'), ('east', '2027-01-04T19:00:00+08:00'), ('day', '2027-01-04'),
        ('west', '2027-01-04T08:00:00-05:00'), ('later', '2027-01-04 12:00:01'), ('year', '2020'), ('number', ${PAST})`);
    await shelfOn(path, { t: { expireAt: 'at', format: 'iso' } }).sweep();
    expect(column('SELECT id FROM t ORDER BY rowid')).toEqual(['west', 'later', 'year', 'number']);
  });
});

describe.each([
  ['millis', (sql) => sql],
  ['iso', (sql) => `datetime((${sql}) / 1000, 'unixepoch')`],
])('tables with times as %s', (format, stored) => {
  const at = stored(`iif(n % 3, ${PAST}, ${FUTURE})`);

  test.each([
    ['WITHOUT ROWID', '(a, b, at, PRIMARY KEY (a DESC, b COLLATE NOCASE)) WITHOUT ROWID', `n % 7, 'k' || n, ${at}`],
    ['a column named rowid', '(rowid, oid, at)', `1, 1, ${at}`],
    ['64-bit ids', '(id INTEGER PRIMARY KEY, at)', `9223372036854770000 + n, ${at}`],
    ['a null primary key', '(id TEXT PRIMARY KEY, at)', `NULL, ${at}`],
    ['a generated column', '(raw, at AS (raw))', at],
    ['strict types', '(id INT, at ANY) STRICT', `n, ${at}`],
  ])('%s', async (_, shape, columns) => {
    const { path, column } = application(`CREATE TABLE t ${shape}; ${fill('t', 900, columns)}`);
    const { sweep } = shelfOn(path, { t: { expireAt: 'at', format } });
    expect(await sweep({ dryRun: true })).toMatchObject({ left: 600 });
    expect(await sweep()).toMatchObject({ state: 'done', removed: 600, left: 0 });
    expect(column(`SELECT at = ${stored(FUTURE)} FROM t`)).toEqual(Array(300).fill(1));
  });

  test.each(['at', 'at DESC', 'at, other DESC', 'at DESC, other'])("the user's index on (%s) is used", async (keys) => {
    const { path, column } = application(`CREATE TABLE t (other, at); CREATE INDEX mine ON t (${keys});
      ${fill('t', 3000, `nullif(n % 4, 0), ${at}`)}`);
    const { sweep } = shelfOn(path, { t: { expireAt: 'at', format } });
    expect(await sweep({ dryRun: true })).toMatchObject({ left: 2000 });
    expect(await sweep()).toMatchObject({ removed: 2000 });
    expect(column('SELECT count(*) FROM t')).toEqual([1000]);
    expect(column("SELECT name FROM pragma_index_list('t')")).toEqual(['mine']);
  });

  test('a large backlog goes before the index is built on what is left', async () => {
    const { path, column } = application(`CREATE TABLE t (at); ${fill('t', 24_000, at)}`);
    const { shelf, sweep } = shelfOn(path, { t: { expireAt: 'at', format } });
    const indexesSeen = new Set();
    shelf.on('removed', () =>
      indexesSeen.add(column("SELECT count(*) FROM sqlite_schema WHERE tbl_name = 't'")[0] - 1),
    );
    expect(await sweep()).toMatchObject({ state: 'done', removed: 16_000 });
    expect([...indexesSeen]).toEqual([0]);
    expect(column('SELECT count(*) FROM t')).toEqual([8000]);
    const core = coreOf(shelf);
    expect(await core.sweeper(core.policy('t')).check()).toBeUndefined();
  });
});

describe('names', () => {
  test.each(['order', 'a"b', "it's", 'a`b', 'x; DROP TABLE keep; --', '日志 表', 'a.b', 'a?'])('%s', async (name) => {
    const { path, column } = application(`CREATE TABLE keep (x); CREATE TABLE ${quote(name)} (id, ${quote(name)});
      INSERT INTO ${quote(name)} VALUES (1, ${PAST}), (2, ${FUTURE})`);
    const { shelf, sweep } = shelfOn(path, { [name]: { expireAt: name, where: { [name]: { $ne: name } } } });
    expect(column(`SELECT id FROM ${await shelf.guard(name).view()}`)).toEqual([2]);
    expect(await sweep()).toMatchObject({ removed: 1 });
    expect(column(`SELECT id FROM ${quote(name)} UNION ALL SELECT x FROM keep`)).toEqual([2]);
  });

  test('letter case does not matter', async () => {
    const { path, column } = application(
      `CREATE TABLE Sessions (ExpiresAt); INSERT INTO Sessions VALUES (${PAST}), (${FUTURE})`,
    );
    await shelfOn(path, { sessions: { expireAt: 'expiresat' } }).sweep();
    expect(column('SELECT * FROM sessions')).toEqual([FUTURE]);
  });

  test.each([
    [{ expireAt: 'expiredAt' }, 'NO_FIELD', 'expireAt'],
    [{ expireAt: 'expireAt.' }, 'NO_FIELD', 'expireAt'],
    [{ expireAt: 'ｅｘｐｉｒｅＡｔ' }, 'NO_FIELD', 'expireAt'],
    [{ expireAt: 'expireAt', where: { hodl: { $ne: true } } }, 'NO_FIELD', 'hold'],
    [{ expireAt: 'expireAt', collection: 'code' }, 'NO_COLLECTION', 'codes'],
    [{ expireAt: 'expireAt', collection: 'recent' }, 'UNSUPPORTED', 'ordinary table'],
    [{ expireAt: 'expireAt', collection: 'search' }, 'UNSUPPORTED', 'ordinary table'],
  ])('%j deletes nothing and says why', async (policy, code, hint) => {
    const { path, column } = application(`CREATE TABLE codes (expireAt, hold); INSERT INTO codes VALUES (${PAST}, 1);
      CREATE VIEW recent AS SELECT * FROM codes; CREATE VIRTUAL TABLE search USING fts5 (expireAt)`);
    const { error } = await shelfOn(path, { codes: policy }).sweep();
    expect(error).toMatchObject({ code, hint: expect.stringContaining(hint) });
    expect(column('SELECT count(*) FROM codes')).toEqual([1]);
  });
});

describe('a path into a JSON column', () => {
  const rows = `('past', '{"a":{"at":${PAST}}}'), ('future', '{"a":{"at":${FUTURE}}}'), ('broken', '{'), ('none', NULL)`;

  test('expires, and its index fails none of the application’s writes', async () => {
    const { path, db, column } = application(`CREATE TABLE t (id, data TEXT); INSERT INTO t VALUES ${rows}`);
    await shelfOn(path, { t: { expireAt: 'data.a.at' } }).sweep();
    db.exec("INSERT INTO t VALUES ('new', 'not JSON')");
    expect(column('SELECT id FROM t')).toEqual(['future', 'broken', 'none', 'new']);
  });

  test('is suggested when it is mistyped', async () => {
    const { path } = application(`CREATE TABLE t (id, data); INSERT INTO t VALUES ${rows}`);
    const { stuck } = await shelfOn(path, { t: { expireAt: 'data.a.ta' } }).sweep();
    expect(stuck).toMatchObject([{ reason: 'no-field', hint: expect.stringContaining('data.a') }]);
  });
});

test('a column that is still empty is not taken for a mistake', async () => {
  const { path } = application(`CREATE TABLE t (created_at, deleted_at); INSERT INTO t VALUES (${PAST}, NULL)`);
  const { stuck } = await shelfOn(path, { t: { since: 'deleted_at', keep: '30d' } }).sweep();
  expect(stuck).toMatchObject([{ reason: 'null', attention: false }]);
});

describe('triggers and foreign keys', () => {
  const parents = `CREATE TABLE t (id INTEGER PRIMARY KEY, at); ${fill('t', 400, `n, iif(n = 400, ${FUTURE}, ${PAST})`)}`;

  test('act as they do for the application', async () => {
    const { path, column } = application(`${parents}
      CREATE TABLE child (parent REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1), (400);
      CREATE TABLE audit (id); CREATE TRIGGER note AFTER DELETE ON t BEGIN INSERT INTO audit VALUES (old.id); END`);
    expect(await shelfOn(path, { t: { expireAt: 'at' } }).sweep()).toMatchObject({ removed: 399 });
    expect(column('SELECT parent FROM child')).toEqual([400]);
    expect(column('SELECT count(*) FROM audit')).toEqual([399]);
  });

  test.each([
    ['a foreign key', 'CREATE TABLE c (p REFERENCES t); INSERT INTO c VALUES (1), (250)'],
    [
      'a deferred key',
      'CREATE TABLE c (p REFERENCES t DEFERRABLE INITIALLY DEFERRED); INSERT INTO c VALUES (1), (250)',
    ],
    ...["ROLLBACK, 'no'", "FAIL, 'no'", 'IGNORE'].map((raise) => [
      `RAISE(${raise})`,
      `CREATE TRIGGER no BEFORE DELETE ON t WHEN old.id IN (1, 250) BEGIN SELECT RAISE(${raise}); END`,
    ]),
  ])('rows that %s keeps are reported, and do not keep the others', async (_, obstacle) => {
    const { path, column } = application(parents + obstacle);
    const report = await shelfOn(path, { t: { expireAt: 'at' } }).sweep();
    expect(column('SELECT id FROM t')).toEqual([1, 250, 400]);
    expect(report).toMatchObject({ state: 'failed', removed: 397 });
    expect(report.error.message).toContain('would not delete 2 expired rows');
  });

  test("a trigger that needs the application's function works on its connection, and says so elsewhere", async () => {
    const { path, db, column } = application(`${parents} CREATE TRIGGER t1 AFTER DELETE ON t BEGIN SELECT mine(); END`);
    db.function('mine', () => 1);
    expect((await shelfOn(path, { t: { expireAt: 'at' } }).sweep()).error.code).toBe('UNSUPPORTED');
    await shelfOn(db, { t: { expireAt: 'at' } }).sweep();
    expect(column('SELECT id FROM t')).toEqual([400]);
  });
});

test('an index that is dropped is made again', async () => {
  const { path, db, column } = application(`CREATE TABLE t (at); INSERT INTO t VALUES (${FUTURE}), (${FUTURE + 1})`);
  const { sweep, clock } = shelfOn(path, { t: { expireAt: 'at' } });
  await sweep();
  const indexes = () => column("SELECT name FROM sqlite_schema WHERE type = 'index' AND tbl_name = 't'");
  db.exec(`DROP INDEX ${quote(indexes()[0])}`);
  clock.set(FUTURE);
  await sweep();
  expect(column('SELECT at FROM t')).toEqual([FUTURE + 1]);
  expect(indexes()).toHaveLength(1);
});
