import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { command, project, startCommand, startNode, tempDir } from '../support/command.ts';
import { HOUR, many, open } from './support.ts';

const past = () => new Date(Date.now() - HOUR);
const future = () => new Date(Date.now() + HOUR);

async function configured(records, policy = {}, options = {}) {
  const fixture = await open(options);
  await fixture.put('codes', records);
  const cwd = project({ store: fixture.url, policies: { codes: { expireAt: 'at', ...policy } } });
  const shelflife = (args, env = {}) => command(args, { cwd, env: { ...fixture.env, ...env } });
  const sweep = async (...flags) => JSON.parse((await shelflife(['sweep', '--json', ...flags])).stdout);
  return { ...fixture, cwd, shelflife, sweep };
}

test('1,000 expired codes all go, for at most 1.05 reads and one delete each, as estimated and reported', async () => {
  const live = many('live', 150, { at: future() });
  const { sweep, ids, database } = await configured(
    { ...many('old', 1000, { at: past() }), ...live },
    {},
    { databaseId: 'second' },
  );
  const { usage: estimate } = await sweep('--dry-run', '--yes');
  expect(database.takeUsage()).toMatchObject({ writes: 0, deletes: 0 });

  const { removed, usage } = await sweep('--yes');
  expect([removed, await ids()]).toEqual([1000, Object.keys(live)]);
  expect(usage).toEqual(database.usage);
  expect([usage.deletes, estimate.deletes]).toEqual([1000, 1000]);
  expect(usage.reads).toBeLessThanOrEqual(1050);
  expect(Math.abs(estimate.reads - usage.reads)).toBeLessThan(50);
});

test('of one instant stored four ways only the declared one expires, and the rest are reported', async () => {
  const at = past();
  const ways = { date: at, millis: at.getTime(), seconds: Math.floor(at.getTime() / 1000), iso: at.toISOString() };
  const { sweep, ids } = await configured(Object.fromEntries(Object.entries(ways).map(([id, at]) => [id, { at }])));
  const { ok, policies } = await sweep();
  expect([ok, await ids()]).toEqual([false, ['iso', 'millis', 'seconds']]);
  expect(policies[0].stuck.map(({ fits, ids }) => [fits, ...ids]).sort()).toEqual([
    ['iso', 'iso'],
    ['millis', 'millis'],
    ['seconds', 'seconds'],
  ]);
});

test('a session that is renewed between the read and the delete stays', async () => {
  const { sweep, ids, database, update } = await configured({ old: { at: past() }, renewed: { at: past() } });
  database.intercept('BatchWrite', () => update('codes', 'renewed', { at: future() }));
  expect([(await sweep()).removed, await ids()]).toEqual([1, ['renewed']]);
});

test('after a 429 and "Transaction too big", the sweep backs off, shrinks its steps and finishes', async () => {
  const { sweep, ids, database } = await configured({ ...many('old', 60, { at: past() }), live: { at: future() } });
  database.fail('BatchWrite', 'RESOURCE_EXHAUSTED', { times: 4, message: 'Quota exceeded.' });
  database.fail('BatchWrite', 'INVALID_ARGUMENT', {
    message: 'Transaction too big. Decrease transaction size.',
    when: ({ writes }) => writes.length > 5,
    times: Infinity,
  });
  expect(await sweep()).toMatchObject({ ok: true, removed: 60, usage: { deletes: 60 } });
  expect(await ids()).toEqual(['live']);
});

test('the worker deletes at the deadline, makes no query while it waits, and stops cleanly', async () => {
  const { cwd, env, put, ids, database } = await configured({ live: { at: future() } });
  const worker = startCommand(['run'], { cwd, env });
  await put('codes', { first: { at: past() } });
  await expect.poll(ids).toEqual(['live']);

  const scans = [];
  const isScan = ({ structuredQuery: { from, where } }) => from[0].collectionId === 'codes' && where;
  database.intercept('RunQuery', (request) => scans.push(request), { when: isScan });
  await put('codes', { soon: { at: new Date(Date.now() + 1500) } });
  await expect.poll(ids).toEqual(['live']);
  expect(scans).toEqual([]);
  worker.child.kill('SIGTERM');
  expect((await worker.exited).code).toBe(0);
});

describe('one clear line, and the process ends', () => {
  function expectOneLine({ code, stdout, stderr }, pattern) {
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toMatch(pattern);
    expect(stderr.trim().split('\n').length).toBeLessThanOrEqual(2);
  }
  const withoutEmulator = () => ({ FIRESTORE_EMULATOR_HOST: '', GOOGLE_APPLICATION_CREDENTIALS: '', HOME: tempDir() });

  test('for missing credentials', async () => {
    const { shelflife } = await configured({});
    expectOneLine(
      await shelflife(['sweep'], withoutEmulator()),
      /no usable Google credentials.*application-default login/s,
    );
  });

  test.each([
    ['missing', undefined],
    ['damaged', '{ "private_key": SECRET'],
  ])('for a %s key file', async (_, text) => {
    const { shelflife, cwd } = await configured({});
    const file = join(cwd, 'key.json');
    if (text) writeFileSync(file, text);
    const outcome = await shelflife(['sweep'], { ...withoutEmulator(), GOOGLE_APPLICATION_CREDENTIALS: file });
    expectOneLine(outcome, /GOOGLE_APPLICATION_CREDENTIALS/);
    expect(outcome.stderr).not.toContain('SECRET');
  });

  test.each([
    ['PERMISSION_DENIED', 'Missing or insufficient permissions.', /denied permission.*roles\/datastore.user/s],
    ['NOT_FOUND', '', /firestore:\/\/demo-\w+ does not exist/],
  ])('for %s', async (status, message, pattern) => {
    const { shelflife, database } = await configured({});
    database.fail('*', status, { message, times: Infinity });
    expectOneLine(await shelflife(['sweep']), pattern);
  });

  test('for a database that is not there', async () => {
    const { shelflife, server } = await configured({});
    server.close();
    expectOneLine(await shelflife(['sweep']), /cannot be reached/);
  });

  test('for a missing firebase-admin', async () => {
    const { cwd } = await configured({});
    mkdirSync(join(cwd, 'node_modules'));
    for (const name of readdirSync('node_modules').filter((one) => !one.startsWith('firebase'))) {
      symlinkSync(resolve('node_modules', name), join(cwd, 'node_modules', name));
    }
    for (const part of ['dist', 'package.json']) cpSync(part, join(cwd, part), { recursive: true });
    const { stderr } = await startNode(['dist/cli/main.js', 'sweep'], { cwd }).exited;
    expect(stderr).toMatch(/firebase-admin is not installed.*npm install firebase-admin\s*$/s);
  });
});
