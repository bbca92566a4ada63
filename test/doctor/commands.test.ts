import { existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { Decimal128 } from 'mongodb';
import { expect, it, onTestFinished, vi } from 'vitest';
import { draftConfig } from '../../src/doctor/draft-config.ts';
import { loadConfig } from '../../src/index.ts';
import { coreOf } from '../../src/shelflife.ts';
import { command, project, tempDir } from '../support/command.ts';
import { stores } from '../support/stores.ts';
import { ago, ahead, DAY, many, open } from './support.ts';

const uncommented = (text) => text.replace(/^ {2}# /gm, '  ');
const load = (dir, text) => loadConfig(join(project(text, dir), 'shelflife.yaml'));

it.each(stores)('init, doctor, plan, apply and explain work together on $name', async (harness) => {
  const db = await open(harness);
  await db.create('会话', ['expiresAt']);
  await db.put('会话', {
    ...many(3, () => ({ expiresAt: db.at(ago(3 * DAY)) })),
    '-live': { expiresAt: db.at(ahead(DAY)) },
  });
  const run = (...args) => command(args, { cwd: db.dir, env: db.env });
  const file = join(db.dir, 'shelflife.yaml');

  const [doctor, init] = await Promise.all([run('doctor', db.url, '--json'), run('init', db.url)]);
  expect(doctor.code).toBe(1);
  expect(JSON.parse(doctor.stdout).findings).toMatchObject([
    { code: 'no-rule', severity: 'warning', collection: '会话' },
  ]);
  expect(init.code).toBe(0);
  expect(loadConfig(file).policies).toEqual({});
  writeFileSync(file, uncommented(readFileSync(file, 'utf8')));
  expect(loadConfig(file).policies).toEqual({ 会话: { expireAt: 'expiresAt' } });

  expect(await run('apply', '--yes')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Approve the new policy'),
  });
  const [plan, explain] = await Promise.all([run('plan'), run('explain', '会话', '-live')]);
  expect(plan).toMatchObject({ code: 0, stdout: 'There is nothing to change.\n' });
  expect(explain).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/deadline .* UTC\n[\s\S]*It expires in 23h/),
  });
});

it('apply changes nothing without a terminal or --yes, and plan lines its columns up', async () => {
  const db = await open('sqlite');
  for (const name of ['会话记录', 'a']) await db.put(name, { r: { at: 1.6e12 } });
  const cwd = project({ store: db.url, policies: { 会话记录: { expireAt: 'at' }, a: { expireAt: 'at' } } });
  expect(await command(['apply'], { cwd })).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
  const { code, stdout } = await command(['plan'], { cwd, env: { NO_COLOR: '1' } });
  expect(code).toBe(1);
  expect(stdout).not.toContain('\u001b');
  const starts = stdout.split('\n').filter((line) => line.includes('Approve'));
  expect(starts.map((line) => line.replace(/\p{Script=Han}/gu, 'xx').indexOf('Approve'))).toEqual([28, 28]);
});

it('plan points out a misspelt field, and apply says how expired records go', async () => {
  const db = await open('mongodb');
  await db.put(
    'codes',
    many(101, () => ({ expireAt: ago(DAY) })),
  );
  const run = (expireAt, ...args) =>
    command(args, { cwd: project({ store: db.url, policies: { codes: { expireAt } } }) });
  expect((await run('expiredAt', 'plan')).stdout).toContain('Did you mean "expireAt"?');
  const { stdout } = await run('expireAt', 'apply', '--yes');
  expect(stdout).toMatch(/That removes 100% of the records\.\n[\s\S]*run: shelflife sweep\n$/);
  expect(stdout).not.toContain('no-field');
});

it.each([
  ['loginTime', ['no-field']],
  ['deletedAt', []],
])('plan on a %s that no record has reports %j', async (since, codes) => {
  const db = await open('mongodb');
  await db.put('visits', { one: { page: '/' } });
  const { problems } = await db.shelf({ visits: { since, keep: '1d' } }).plan();
  expect(problems.map(({ code }) => code)).toEqual(codes);
});

it('pause names a TTL index that goes on deleting', async () => {
  const db = await open('mongodb');
  await db.client.collection('codes').createIndex({ at: 1 }, { expireAfterSeconds: 0 });
  const cwd = project({ store: db.url, policies: { codes: { expireAt: 'at', native: true } } });
  expect(await command(['pause', 'codes'], { cwd })).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/is paused[\s\S]*at_1 goes on deleting[\s\S]*dropIndex/),
  });
});

it('explain compares a decimal in `where` as the server does', async () => {
  const db = await open('mongodb');
  await db.put('bills', { paid: { due: new Decimal128('0.00'), at: ago(DAY) } });
  const shelf = db.shelf({ bills: { expireAt: 'at', where: { due: 0 } } });
  expect((await shelf.explain('bills', 'paid')).state).toBe('expired');
});

it('init never overwrites, and neither it nor doctor makes a database', async () => {
  const cwd = tempDir();
  expect((await command(['doctor'], { cwd })).code).toBe(2);
  expect((await command(['doctor', 'sqlite:typo.db'], { cwd })).code).toBe(1);
  expect((await command(['init'], { cwd })).code).toBe(0);
  writeFileSync(join(cwd, 'shelflife.yaml'), 'mine');
  expect((await command(['init'], { cwd })).code).toBe(2);
  expect(readFileSync(join(cwd, 'shelflife.yaml'), 'utf8')).toBe('mine');
  expect(['typo.db', 'shelflife.db'].filter((name) => existsSync(join(cwd, name)))).toEqual([]);
});

it('init turns TTL indexes into the same policies, and keeps the password out', async () => {
  const db = await open('mongodb');
  const index = (name, field, expireAfterSeconds, more = {}) =>
    db.client.collection(name).createIndex({ [field]: 1 }, { expireAfterSeconds, ...more });
  await index('123', 'expireAt', 0);
  // biome-ignore lint/suspicious/noTemplateCurlyInString: it must not be taken for a variable
  const where = { level: { $in: ['no', '${HOME}', 7] }, seen: { $gt: new Date(5e11) } };
  await index('a: b\n#c', 'null', 5400, { partialFilterExpression: where });
  await index('wide', 'at', 60, { partialFilterExpression: { $or: [{ a: 1 }, { b: 1 }] } });
  const { text, variable } = await draftConfig(coreOf(db.shelf()), 'mongodb://ann:hunter2@127.0.0.1/app');
  expect(text).not.toContain('hunter2');
  vi.stubEnv(variable, db.url);
  onTestFinished(() => vi.unstubAllEnvs());
  const { policies } = load(db.dir, text);
  expect(policies).toEqual({
    123: { expireAt: 'expireAt', native: true },
    'a: b\n#c': { since: 'null', keep: '1h30m', where, native: true },
  });
  expect((await db.shelf(policies).plan()).changes.map(({ kind }) => kind)).toEqual(['approve', 'approve']);
});

it('apply shows what is wrong with a policy before it asks, and once', async () => {
  const db = await open('sqlite');
  await db.put('codes', { held: { at: 1.6e12, hold: 'yes' } });
  const cwd = project({ store: db.url, policies: { codes: { expireAt: 'at', where: { hold: { $ne: true } } } } });
  for (const args of [['apply'], ['apply', '--yes']]) {
    expect((await command(args, { cwd })).stdout.match(/where-mismatch/g)).toHaveLength(1);
  }
});

it('plan and apply do not pass a config with no policies', async () => {
  const cwd = project({ store: (await open('sqlite')).url, policies: {} });
  const runs = await Promise.all([command(['plan'], { cwd }), command(['apply'], { cwd })]);
  expect(runs).toMatchObject(Array(2).fill({ code: 2, stderr: expect.stringContaining('no policies') }));
});

it('a path on the command line starts from the working directory, wherever the config is', async () => {
  const path = (await open('sqlite')).url.slice('sqlite:'.length);
  const config = join(project({ policies: {} }), 'shelflife.yaml');
  const { stdout } = await command(['doctor', `sqlite:${basename(path)}`, '--json', '-c', config], {
    cwd: dirname(path),
  });
  expect(JSON.parse(stdout)).toMatchObject({ ok: true, store: `sqlite:${realpathSync(path)}` });
});
