import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { pruneArchive } from '../../src/archive/prune.ts';
import { coreOf } from '../../src/shelflife.ts';
import { manualClock } from '../../src/testing/index.ts';
import { archived, archiveFiles, depthOf, EMPTY, idsOf } from '../outbox/setting.ts';
import { command, project, tempDir } from '../support/command.ts';
import { harness as firestore } from '../support/firestore-harness.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness } from '../support/sqlite-harness.ts';

async function archiving({ keep = undefined, name = 'codes', ...policy } = {}) {
  const db = await arena(harness);
  const [dir, clock] = [tempDir(), manualClock('2027-03-01T12:00:00Z')];
  await db.seed('codes', { live: { at: clock.now() + 999 * DAY } });
  const policies = {
    [name]: { collection: 'codes', expireAt: 'at', archive: { dir, ...(keep && { keep }) }, ...policy },
  };
  const shelf = db.shelf(policies, { clock });
  const put = (records) =>
    db.put('codes', Object.fromEntries(Object.entries(records).map(([id, n]) => [id, { at: clock.now() - 1, n }])));
  const expire = (records) => put(records).then(() => shelf.sweep({ approve: true }));
  return { db, dir, clock, shelf, policies, put, expire };
}

async function fileHandlePrototype(dir) {
  const handle = await open(dir);
  await handle.close();
  return Object.getPrototypeOf(handle);
}

describe('archive files', () => {
  it('are versioned JSON lines that gzip reads, for the owner only', async () => {
    const { dir, put, shelf, clock } = await archiving();
    await shelf.start();
    for (const id of ['a', 'b']) {
      await put({ [id]: 1 });
      clock.advance('2s');
      await expect.poll(() => idsOf(archived(dir, 'codes'))).toContain(id);
    }
    const [file, ...others] = archiveFiles(dir, 'codes');
    const lines = execFileSync('gzip', ['-dc', file]).toString().trim().split('\n');
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([
      { shelflife: 1, policy: 'codes', store: 'SQLite', collection: 'codes', id: 'a', data: { id: 'a', n: 1 } },
      { id: 'b' },
    ]);
    expect([others, statSync(file).mode & 0o777, statSync(dirname(file)).mode & 0o777]).toEqual([[], 0o600, 0o700]);

    rmSync(dirname(file), { recursive: true });
    await put({ c: 1 });
    clock.advance('2s');
    await expect.poll(() => idsOf(archived(dir, 'codes'))).toEqual(['c']);
  });

  it.each(['../outside', '..', 'a/b', 'a\\b', '日志'.repeat(90)])(
    'of the policy %j stay in their folder',
    async (name) => {
      const { dir, shelf, expire } = await archiving({ name });
      await expire({ a: 1 });
      const [folder, ...others] = readdirSync(dir);
      expect([others, archived(dir, folder)]).toMatchObject([[], [{ policy: name }]]);
      expect((await shelf.restore(name, { ttl: '1d' })).restored).toBe(1);
    },
  );

  it('expire after their own keep, and no other file does', async () => {
    const { dir, clock, shelf, expire } = await archiving({ keep: '30d' });
    await expire({ a: 1 });
    const [own] = archiveFiles(dir, 'codes');
    const alike = (n) => own.replace(/\w{12}\.jsonl/, `${String(n).repeat(12)}.jsonl`);
    const strangers = [join(dirname(own), 'copy.jsonl.gz'), alike(1), alike(2)];
    copyFileSync(own, strangers[0]);
    writeFileSync(strangers[1], 'notes');
    writeFileSync(strangers[2], gzipSync('{"shelflife":1,"policy":"other",'));
    writeFileSync(alike(3), '');
    clock.advance('30d');
    await expire({ b: 1 });
    expect(existsSync(own)).toBe(true);
    clock.advance('2h');
    await shelf.sweep({ dryRun: true });
    expect(existsSync(own)).toBe(true);
    await shelf.sweep();
    expect([own, ...strangers].map((file) => existsSync(file))).toEqual([false, true, true, true]);
    expect(archiveFiles(dir, 'codes').length).toBe(4);
  });

  it('are not pruned by a policy that a longer keep has replaced', async () => {
    const { db, dir, clock, shelf, policies, expire } = await archiving({ keep: '30d' });
    await expire({ a: 1 });
    await db.shelf({ codes: { ...policies.codes, archive: { dir, keep: '365d' } } }, { clock }).sweep();
    clock.advance('31d');
    await pruneArchive(coreOf(shelf), shelf.policies[0]);
    expect(idsOf(archived(dir, 'codes'))).toEqual(['a']);
  });

  it('are whole to a restore wherever a kill cuts an append', async () => {
    const { dir, clock, shelf, put } = await archiving();
    const prototype = await fileHandlePrototype(dir);
    const appended = vi.spyOn(prototype, 'appendFile');
    onTestFinished(() => appended.mockRestore());
    await shelf.start();
    for (const id of ['a', 'b']) {
      await put({ [id]: 1 });
      clock.advance('2s');
      await expect.poll(() => idsOf(archived(dir, 'codes'))).toContain(id);
    }
    await expect.poll(() => depthOf(shelf)).toEqual(EMPTY);
    const [[file], [[batch]]] = [archiveFiles(dir, 'codes'), appended.mock.calls];
    const first = readFileSync(file).subarray(0, -batch.length);
    for (const cut of [1, 5, 40, batch.length]) {
      writeFileSync(file, Buffer.concat([first, batch.subarray(0, cut)]));
      expect(await shelf.restore('codes', { ttl: '1d', dryRun: true })).toMatchObject({ damaged: [], restored: 1 });
    }
  });

  it('are on disk, with their folder, before the outbox lets go', async () => {
    const { db, dir, expire } = await archiving();
    await expire({ a: 1 });
    const prototype = await fileHandlePrototype(dir);
    const [sync, synced] = [prototype.sync, []];
    const spy = vi.spyOn(prototype, 'sync').mockImplementation(async function () {
      await sync.call(this);
      const entries = db.client.prepare('SELECT count(*) FROM _shelflife_outbox').pluck().get();
      synced.push([(await this.stat()).isFile() ? 'file' : 'folder', entries]);
    });
    await expire({ b: 1 }).finally(() => spy.mockRestore());
    expect(synced).toEqual([
      ['file', 1],
      ['folder', 1],
    ]);
  });

  it('stop deletion when the disk is full, and lose nothing', async () => {
    const { db, dir, shelf, expire } = await archiving();
    const prototype = await fileHandlePrototype(dir);
    const spy = vi.spyOn(prototype, 'writeFile').mockImplementation(async function (bytes) {
      await this.write(bytes.subarray(0, 20));
      throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
    });
    const report = await expire(many(20_000, 'r', (n) => n)).finally(() => spy.mockRestore());
    expect(report.policies[0].error.message).toMatch(/the disk is full/);
    expect(report.removed).toBeLessThan(20_000);
    expect([archiveFiles(dir, 'codes'), (await depthOf(shelf)).waiting]).toEqual([[], report.removed]);
    expect((await shelf.sweep()).ok).toBe(true);
    expect([archived(dir, 'codes').length, await db.ids('codes'), await depthOf(shelf)]).toEqual([
      20_000,
      ['live'],
      EMPTY,
    ]);
  });

  it('get their name only with their first batch, and what a kill leaves is cleared away', async () => {
    const { dir, clock, shelf, expire } = await archiving();
    const prototype = await fileHandlePrototype(dir);
    const { writeFile } = prototype;
    let atKill = [];
    vi.spyOn(prototype, 'writeFile').mockImplementationOnce(function (bytes) {
      atKill = archiveFiles(dir, 'codes');
      return writeFile.call(this, bytes);
    });
    await expire({ a: 1 });
    expect(atKill).toEqual([expect.stringMatching(/\.part$/)]);

    const [own] = archiveFiles(dir, 'codes');
    const stranger = join(dir, 'codes', 'upload.part');
    for (const file of [...atKill, stranger]) writeFileSync(file, 'half');
    expect(await shelf.restore('codes', { into: 'copy' })).toMatchObject({ ok: true, restored: 1 });
    await shelf.sweep();
    expect(archiveFiles(dir, 'codes')).toEqual([own, ...atKill, stranger]);
    clock.advance('2h');
    await shelf.sweep();
    expect(archiveFiles(dir, 'codes')).toEqual([own, stranger]);
  });

  it('that cannot be made keep anything from being deleted', async () => {
    const { db, dir, expire } = await archiving();
    writeFileSync(join(dir, 'codes'), 'a file');
    expect((await expire({ a: 1 })).policies[0].error.message).toMatch(/cannot be written/);
    expect(await db.ids('codes')).toEqual(['a', 'live']);
  });
});

describe('restore', () => {
  it('refuses what would expire again, and with a ttl restores the last version once', async () => {
    const { db, dir, clock, shelf, expire } = await archiving();
    await expire({ a: 1, b: 1, taken: 1 });
    copyFileSync(archiveFiles(dir, 'codes')[0], join(dir, 'codes', 'zzz.jsonl.gz'));
    clock.advance('1d');
    await expire({ a: 2 });
    await db.put('codes', { taken: { at: clock.now() + DAY, n: 9 } });
    const before = await db.all('codes');

    expect(await shelf.restore('codes')).toMatchObject({
      ok: false,
      restored: 0,
      refused: [{ count: 2, hint: expect.stringContaining('--ttl') }],
    });
    const expected = { ok: true, found: 3, restored: 2, existing: 1 };
    expect(await shelf.restore('codes', { ttl: '7d', dryRun: true })).toMatchObject(expected);
    expect(await db.all('codes')).toEqual(before);
    expect(await shelf.restore('codes', { ttl: '7d' })).toMatchObject(expected);
    const at = clock.now() + 7 * DAY;
    expect(await db.all('codes')).toEqual({ ...before, a: { at, n: 2 }, b: { at, n: 1 } });
  });

  it('selects by id and by time of removal, into another table', async () => {
    const { db, clock, shelf, expire } = await archiving();
    for (const id of ['a', 'b', 'c']) {
      await expire({ [id]: 1 });
      clock.advance('1d');
    }
    const pick = (into, options) => shelf.restore('codes', { into, ...options }).then(() => db.ids(into));
    expect(await pick('one', { id: 'b' })).toEqual(['b']);
    expect(await pick('two', { from: '2027-03-02', to: '2027-03-03' })).toEqual(['b', 'c']);
    expect(await pick('three', { to: '2027-03-02T19:59+08:00' })).toEqual(['a']);
    expect(await shelf.restore('codes', { id: 'z' })).toMatchObject({ ok: false, found: 0 });
    expect(await shelf.restore('codes', { into: 'CODES' })).toMatchObject({ refused: [{ count: 3 }] });
  });

  it('gives a `since` record the life that is asked for, also inside JSON', async () => {
    const { db, clock, shelf } = await archiving();
    await shelf.update({ logs: { since: 'meta.made', keep: '30d', archive: { dir: tempDir() } } }, { replace: true });
    await db.put('logs', { a: { meta: { made: clock.now() - 31 * DAY, n: 1 } } });
    await shelf.sweep();
    expect((await shelf.restore('logs')).refused.length).toBe(1);
    await shelf.restore('logs', { ttl: '1d' });
    expect(JSON.parse((await db.all('logs')).a.meta)).toEqual({ made: clock.now() - 29 * DAY, n: 1 });
  });

  it('brings back each row of a table that has no key and reuses its rowids', async () => {
    const { db, clock, shelf } = await archiving({ collection: 'lines' });
    db.client.exec('CREATE TABLE lines (at, text)');
    for (const text of ['first', 'second']) {
      db.client.prepare('INSERT INTO lines VALUES (?, ?)').run(clock.now() - 1, text);
      await shelf.sweep();
    }
    expect(await shelf.restore('codes', { ttl: '1d' })).toMatchObject({ restored: 2 });
    expect(await shelf.restore('codes', { ttl: '2d' })).toMatchObject({ restored: 0, existing: 2 });
    expect(db.client.prepare('SELECT text FROM lines ORDER BY 1').pluck().all()).toEqual(['first', 'second']);
  });

  it('overwrites nothing through ON CONFLICT REPLACE, and reports what a constraint refuses', async () => {
    const { db, shelf, expire } = await archiving();
    await expire({ a: 1, b: 2, c: 3 });
    db.client.exec(`CREATE TABLE other (id PRIMARY KEY, at, n UNIQUE ON CONFLICT REPLACE CHECK (n < 3));
      INSERT INTO other VALUES ('mine', NULL, 1)`);
    const report = await shelf.restore('codes', { into: 'other' });
    expect(report).toMatchObject({ ok: false, restored: 1, existing: 1, refused: [{ ids: ['c'] }] });
    expect(await db.ids('other')).toEqual(['b', 'mine']);
  });

  it('reports damage, and restores what is before and after it', async () => {
    const { db, dir, clock, shelf, expire } = await archiving();
    for (const id of ['a', 'b', 'c', 'd']) await expire({ [id]: 1 }).then(() => clock.advance('2h'));
    const files = archiveFiles(dir, 'codes');
    const [a, b, c, d] = files.map((file) => readFileSync(file));
    b[b.length - 6] ^= 1;
    for (const file of files) rmSync(file);
    writeFileSync(files[0], Buffer.concat([a, b, c, d.subarray(0, 40)]));
    writeFileSync(files[1], gzipSync('{"shelflife":2}\n'));
    const report = await shelf.restore('codes', { ttl: '1d' });
    expect(report).toMatchObject({ ok: false, restored: 2, damaged: [{ file: files[0] }, { file: files[1] }] });
    expect(report.damaged[1].message).toMatch(/format version 2/);
    expect(await db.ids('codes')).toEqual(['a', 'c', 'live']);
  });

  it.each([
    [{ from: 'yesterday' }, /not a time/],
    [{ from: '2027-02-01', to: '2027-01-01' }, /after/],
    [{ ttl: '5' }, /no unit/],
    [{ into: '_shelflife' }, /shelflife's own/],
    [{ into: '' }, /Cannot restore into/],
    [{}, /no archive at/],
  ])('refuses %j', async (options, message) => {
    await expect((await archiving()).shelf.restore('codes', options)).rejects.toThrow(message);
  });
});

it('refuses on Firestore what a `where` on a date would expire again', async () => {
  const db = await arena(firestore);
  await db.seed('codes', { a: { at: db.at(-DAY), made: db.at(-DAY) } });
  const where = { made: { $lt: new Date() } };
  const shelf = db.shelf({ codes: { expireAt: 'at', where, archive: { dir: tempDir() } } });
  await shelf.sweep();
  expect(await shelf.restore('codes')).toMatchObject({ restored: 0, refused: [{ ids: ['a'] }] });
});

describe('the commands', () => {
  it('restore', async () => {
    const db = await arena(harness);
    await db.seed('codes', { a: { at: db.at(-DAY) } });
    const cwd = project({ store: db.url, policies: { codes: { expireAt: 'at', archive: { dir: 'archive' } } } });
    await command(['sweep'], { cwd });
    expect(await command(['restore', 'codes'], { cwd })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Refused 1 record.*\n.*--ttl/),
    });
    const { code, stdout } = await command(['restore', 'codes', '--ttl', '1d', '--json'], { cwd });
    expect([code, JSON.parse(stdout).restored, await db.ids('codes')]).toEqual([0, 1, ['a']]);
  });

  it('retry', async () => {
    const db = await arena(harness);
    await db.seed('codes', { a: { at: db.at(-DAY) } });
    const policies = { codes: { expireAt: 'at' } };
    const shelf = db.shelf(policies);
    shelf.onExpire('codes', () => Promise.reject(new Error('no such user')));
    const park = () => shelf.sweep().then(() => shelf.sweep());
    const cwd = project({ store: db.url, policies });
    const retry = async (...flags) => (await command(['retry', 'codes', ...flags], { cwd })).stdout;
    await park();
    expect(await retry('--dry-run')).toMatch(/a +codes .*no such user/);
    expect(await retry()).toMatch(/Put 1 record back/);
    await park();
    expect(JSON.parse(await retry('--discard', '--json'))).toEqual({ policy: 'codes', discarded: 1 });
    expect(await retry('--forget-handler')).toMatch(/has no handler now/);
    expect(await depthOf(db.shelf(policies))).toBeUndefined();
  });
});
