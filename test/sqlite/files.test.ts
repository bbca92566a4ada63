import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { sqlite } from '../../src/stores/sqlite/index.ts';
import { command, project, startNode, tempDir } from '../support/command.ts';
import { application, FUTURE, fill, PAST, shelfOn } from './support.ts';

const policies = { t: { expireAt: 'at' } };
const table = `CREATE TABLE t (at); INSERT INTO t VALUES (${PAST}), (${FUTURE});`;
const turns = async (count) => {
  for (let turn = 0; turn < count; turn++) await setImmediate();
};

describe('the file', () => {
  test.each([
    ['missing', () => undefined, /no SQLite database at/],
    ['a folder', mkdirSync, /is not a file/],
    ['not SQLite', (path) => writeFileSync(path, 'name,age\n'.repeat(200)), /is not an SQLite database/],
  ])('that is %s gets one clear line from the command', async (_, make, message) => {
    const cwd = project({ store: 'sqlite:app.db', policies });
    make(join(cwd, 'app.db'));
    const existed = existsSync(join(cwd, 'app.db'));
    const { code, stdout, stderr } = await command(['sweep'], { cwd });
    expect(code).toBe(1);
    expect(stdout + stderr).toMatch(message);
    expect(stderr).not.toMatch(/\n\s+at /);
    expect(existsSync(join(cwd, 'app.db'))).toBe(existed);
  });

  test('that is read-only can be rehearsed, and a sweep says why it fails', async () => {
    const { path } = application(table, { journal: 'DELETE' });
    const before = readFileSync(path);
    const db = new Database(path, { readonly: true });
    onTestFinished(() => void db.close());
    const { sweep } = shelfOn(db, policies);
    expect(await sweep({ dryRun: true })).toMatchObject({ left: 1 });
    expect((await sweep()).error).toMatchObject({ code: 'PERMISSION', message: expect.stringContaining('read-only') });
    expect(readFileSync(path).equals(before)).toBe(true);
  });

  test('is made by records(), and shrinks after expiry', async () => {
    const path = join(tempDir(), 'new.db');
    const { shelf, clock, sweep } = shelfOn(path, { t: { expireAt: 'at', ttl: '1h' } });
    const records = shelf.records('t');
    await records.setMany(Array.from({ length: 3000 }, (_, n) => [`${n}`, 'x'.repeat(2000)]));
    await records.set('live', 1, { ttl: '2h' });
    expect(statSync(path).size).toBeGreaterThan(3e6);
    clock.advance('1h');
    expect(await sweep()).toMatchObject({ removed: 3000 });
    expect(statSync(path).size).toBeLessThan(5e5);
    expect(await records.get('live')).toBe(1);
    expect(existsSync(`${path}-wal`)).toBe(true);
  });

  test("is not made in a folder that is missing, and a user's keeps its journal", async () => {
    const nowhere = shelfOn(join(tempDir(), 'no', 'new.db'), policies).shelf.records('t');
    await expect(nowhere.get('a')).rejects.toMatchObject({ code: 'NO_DATABASE' });
    const { path, column } = application('CREATE TABLE mine (x)', { journal: 'DELETE' });
    await shelfOn(path, policies).shelf.records('t').set('a', 1);
    expect(column('SELECT count(*) FROM t UNION ALL SELECT * FROM pragma_journal_mode')).toEqual([1, 'delete']);
  });

  test('can be made by several processes at once, of which one wins each id', async () => {
    const script = `import { shelflife } from 'shelflife';
      const shelf = shelflife({ store: 'sqlite:' + process.argv[1], policies: { t: { expireAt: 'at' } } });
      let won = 0;
      for (let n = 0; n < 100; n++) won += await shelf.records('t').set('id' + n, 1, { ifAbsent: true });
      console.log(won);`;
    const args = ['--input-type=module', '-e', script, join(tempDir(), 'new.db')];
    const runs = await Promise.all([1, 2, 3].map(() => startNode(args).exited));
    expect(runs.map(({ stderr }) => stderr)).toEqual(['', '', '']);
    expect(runs.reduce((sum, { stdout }) => sum + Number(stdout), 0)).toBe(100);
  });
});

test("the time is SQLite's, not the host's", async () => {
  const real = Date.now();
  vi.spyOn(Date, 'now').mockReturnValue(real + 86_400_000);
  onTestFinished(() => void vi.restoreAllMocks());
  const now = await sqlite(':memory:').now();
  expect(now).toBeGreaterThanOrEqual(real - 1);
  expect(now).toBeLessThan(real + 3_600_000);
});

describe('locks', () => {
  test.each(['WAL', 'DELETE'])('are waited for with the event loop running, with journal %s', async (journal) => {
    const { path, db, column } = application(table, { journal });
    const borrowed = new Database(path, { timeout: 600_000 });
    onTestFinished(() => void borrowed.close());
    db.exec('BEGIN EXCLUSIVE');
    const sweeps = [path, borrowed].map((source) => shelfOn(source, policies).sweep());
    await turns(500);
    db.exec('COMMIT');
    expect(await Promise.all(sweeps)).toMatchObject([{ state: 'done' }, { state: 'done' }]);
    expect(column('SELECT at FROM t')).toEqual([FUTURE]);
    expect(borrowed.pragma('busy_timeout', { simple: true })).toBe(600_000);
  });

  test('that never end get one BUSY line', async () => {
    const { path, db } = application(table);
    db.exec('BEGIN IMMEDIATE');
    const { error } = await shelfOn(path, policies).sweep();
    expect(error).toMatchObject({ code: 'BUSY', message: expect.stringContaining('is locked') });
  });
});

describe("the user's own connection", () => {
  test('has its open transaction neither joined nor ended', async () => {
    const { db, column } = application(table);
    const { shelf, sweep } = shelfOn(db, { ...policies, codes: { expireAt: 'at' } });
    const codes = shelf.records('codes');
    await codes.set('before', 1);
    db.exec(`BEGIN; INSERT INTO t VALUES (1)`);
    const pending = Promise.all([sweep(), codes.set('during', 2)]);
    await turns(200);
    expect(await codes.get('before')).toBe(1);
    expect(column('SELECT at FROM t')).toEqual([PAST, FUTURE, 1]);
    db.exec('ROLLBACK');
    await pending;
    expect(column('SELECT at FROM t')).toEqual([FUTURE]);
    expect(await codes.get('during')).toBe(2);
  });

  test('may be in the middle of a query', async () => {
    const { db, column } = application(table);
    const rows = db.prepare('SELECT at FROM t').pluck().iterate();
    rows.next();
    const pending = shelfOn(db, policies).sweep();
    await turns(200);
    expect([...rows]).toEqual([FUTURE]);
    expect(await pending).toMatchObject({ removed: 1 });
    expect(column('SELECT at FROM t')).toEqual([FUTURE]);
  });

  test('keeps its settings through a backlog, and stays open', async () => {
    const { db, column } = application(`${table} ${fill('t', 100_000, PAST)}`);
    db.defaultSafeIntegers().exec('PRAGMA foreign_keys = OFF; PRAGMA wal_autocheckpoint = 777');
    const names = ['busy_timeout', 'wal_autocheckpoint', 'foreign_keys', 'journal_mode', 'synchronous', 'auto_vacuum'];
    const settings = () => names.map((name) => db.pragma(name, { simple: true }));
    const before = settings();
    const { shelf, sweep } = shelfOn(db, policies);
    await sweep();
    await shelf.close();
    expect(settings()).toEqual(before);
    expect(column('SELECT at FROM t')).toEqual([BigInt(FUTURE)]);
  });
});

describe('writes of records', () => {
  test('share a commit, and are acknowledged once another connection can read them', async () => {
    const { path, column } = application('');
    const statements = [];
    const db = new Database(path, { verbose: (sql) => statements.push(sql) });
    onTestFinished(() => void db.close());
    const records = shelfOn(db, policies).shelf.records('t');
    await records.set('first', 0);
    statements.length = 0;
    const write = (_, n) => records.set(`${n}`, n).then(() => column(`SELECT value FROM t WHERE id = '${n}'`)[0]);
    expect(await Promise.all(Array.from({ length: 100 }, write))).toEqual(
      Array.from({ length: 100 }, (_, n) => `${n}`),
    );
    expect(statements.filter((sql) => sql === 'COMMIT')).toHaveLength(1);
  });

  test('do not fail together, and are finished by close()', async () => {
    const { path, db, column } = application('');
    const { shelf } = shelfOn(path, policies);
    const records = shelf.records('t');
    await records.set('a', 0);
    db.exec("CREATE TRIGGER no BEFORE INSERT ON t WHEN new.id = 'bad' BEGIN SELECT RAISE(ABORT, 'no'); END");
    const writes = Promise.allSettled(['b', 'bad', 'c'].map((id) => records.set(id, 1)));
    await shelf.close();
    expect((await writes).map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
    expect(column('SELECT id FROM t')).toEqual(['a', 'b', 'c']);
  });

  test("leave a table of the user's alone", async () => {
    const { path, column } = application(table);
    await expect(shelfOn(path, policies).shelf.records('t').set('a', 1)).rejects.toThrow(/cannot hold records/);
    expect(column('SELECT at FROM t')).toEqual([PAST, FUTURE]);
  });
});

test("work on a thread goes to the user's file, though its path is relative and the process has moved", async () => {
  const schema = `CREATE TABLE logs_2020 (n); ${fill('logs_2020', 2000, 'n')}`;
  const [mine, other] = [application(schema), application(schema)];
  const cwd = process.cwd();
  onTestFinished(() => process.chdir(cwd));
  process.chdir(dirname(mine.path));
  const borrowed = new Database('app.db');
  onTestFinished(() => void borrowed.close());
  process.chdir(dirname(other.path));
  await shelfOn(borrowed, { logs: { partitions: 'logs_{yyyy}', keep: '1d' } }).sweep();
  const tables = "SELECT name FROM sqlite_schema WHERE name GLOB 'logs*'";
  expect([mine.column(tables), other.column(tables)]).toEqual([[], ['logs_2020']]);
});
