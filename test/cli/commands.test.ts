import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { command, project, startCommand, tempDir } from '../support/command.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';
import { stores } from '../support/stores.ts';

async function setUp(harness, expired, policy = {}) {
  const db = await arena(harness);
  await db.seed('codes', { ...many(expired, 'r', (n) => ({ at: db.at(-DAY - n) })), live: { at: db.at(DAY) } });
  const config = (edit) => ({ store: db.url, policies: { codes: { since: 'at', keep: '1h', ...policy, ...edit } } });
  const where = { cwd: project(config()), env: db.env };
  return { ...db, where, edit: (edit) => project(config(edit), where.cwd) };
}

describe.each(stores)('$name', (harness) => {
  it('holds a large first sweep, and makes it with --yes', async () => {
    const { where, ids } = await setUp(harness, 120);
    const held = await command(['sweep'], where);
    expect(held.code).toBe(1);
    expect(held.stdout).toMatch(/Held \(fingerprint \w{12}\).*120 records.*\n.*shelflife sweep --yes/);
    const swept = await command(['sweep', '--yes', '--json'], where);
    expect([swept.code, JSON.parse(swept.stdout)]).toMatchObject([0, { ok: true, removed: 120 }]);
    expect(await ids('codes')).toEqual(['live']);
  });

  it('runs until SIGTERM, and leaves no worker behind', async () => {
    const { where, ids, store } = await setUp(harness, 3);
    const worker = startCommand(['run', '--json'], where);
    await expect.poll(() => ids('codes')).toEqual(['live']);
    worker.child.kill('SIGTERM');
    const { code, stdout } = await worker.exited;
    expect([code, JSON.parse(stdout)]).toEqual([0, { policies: [{ policy: 'codes', removed: 3 }] }]);
    expect((await store.state.list('live:worker:')).size).toBe(0);
  });
});

it('shows progress, and on SIGINT finishes the step and says what is left', async () => {
  const { where, ids } = await setUp(sqlite, 5000, { rate: '100/s' });
  const sweep = startCommand(['sweep', '--yes', '--json'], where);
  await expect.poll(() => sweep.stderr).toMatch(/^codes: \d+ removed, \d+\/s/);
  sweep.child.kill('SIGINT');
  const { code, stdout } = await sweep.exited;
  const [{ state, removed, left }] = JSON.parse(stdout).policies;
  expect([code, state, removed + left]).toEqual([0, 'stopped', 5000]);
  expect(await ids('codes')).toHaveLength(left + 1);
});

it('finishes a sweep whose progress nobody reads', async () => {
  const { where, ids } = await setUp(sqlite, 150, { rate: '100/s' });
  const sweep = startCommand(['sweep', '--yes'], where);
  sweep.child.stderr.destroy();
  expect([(await sweep.exited).code, await ids('codes')]).toEqual([0, ['live']]);
});

it('reloads an edited config, and keeps the old one if the new one is bad', async () => {
  const { where, ids, edit, put, at, url } = await setUp(sqlite, 2, { keep: '7d' });
  const worker = startCommand(['run'], where);
  await expect.poll(() => worker.stdout).toContain('"started"');
  edit({ keep: 'soon' });
  await expect.poll(() => worker.stdout).toMatch(/Keeping the old config. shelflife.yaml:\d+: policies.codes.keep/);
  project({ store: url, policies: {} }, where.cwd);
  await expect.poll(() => worker.stdout).toContain('Keeping the old config. The config has no policies');
  await put('codes', { ancient: { at: at(-30 * DAY) } });
  await expect.poll(() => ids('codes')).toEqual(['live', 'r0', 'r1']);
  edit({ keep: '1h' });
  await expect.poll(() => ids('codes')).toEqual(['live']);
  for (const line of worker.stdout.trim().split('\n')) expect(JSON.parse(line)).toHaveProperty('level');
});

it('pauses, resumes and shows status', async () => {
  const { where } = await setUp(sqlite, 2);
  const late = await command(['status'], where);
  expect([late.code, late.stdout]).toEqual([1, expect.stringMatching(/codes +active +2 +\d+h.*No worker runs it/s)]);
  expect((await command(['pause', 'codes'], where)).code).toBe(0);
  expect((await command(['sweep'], where)).stdout).toMatch(/codes +paused +0 +2/);
  expect(JSON.parse((await command(['resume', 'codes', '--json'], where)).stdout)).toEqual({
    policy: 'codes',
    paused: false,
  });
  expect(await command(['pause', 'cods'], where)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Did you mean "codes"?'),
  });
});

it('keeps names as names, in SQL and on the terminal', async () => {
  const db = await arena(sqlite);
  const [table, field, name] = ['a"; DROP TABLE b; --', "it's ] at", '策略\u001b[2J\n'];
  await db.seed(table, { old: { [field]: db.at(-DAY) }, live: { [field]: db.at(DAY) } }, [field]);
  const cwd = project(JSON.stringify({ store: db.url, policies: { [name]: { collection: table, expireAt: field } } }));
  const { code, stdout } = await command(['sweep'], { cwd });
  expect([code, await db.ids(table)]).toEqual([0, ['live']]);
  expect(stdout).toContain('策略\\u{1b}[2J\\u{a}');
});

it.each([
  [['sweep'], 'policies:\n  codes:\n    expiresAt: at\n', 2, /shelflife.yaml:3: .*Did you mean "expireAt"/],
  [['sweep', '--budget', '50'], 'policies: { codes: { expireAt: at } }', 2, /has no unit/],
  [['sweep', '--config', 'other.yaml'], '', 2, /other.yaml does not exist/],
  [['sweep'], 'policies:\n  # codes: { expireAt: at }\n', 2, /has no policies/],
  [['sweep', '--store=mongodb://me:s3cret@127.0.0.1:1/app'], '', 2, /unknown option/],
  [['mongodb://me:s3cret@127.0.0.1:1/app'], '', 2, /unknown command/],
  [['status'], 'store: mongodb://me:s3cret/@127.0.0.1:1/app\npolicies: {}', 2, /USER:PASSWORD@HOST/],
  [['sweep', '--force'], '', 2, /unknown option/],
  [['sweep'], 'store: sqlite:typo.db\npolicies: { codes: { expireAt: at } }', 1, /typo.db/],
  [['run'], 'store: sqlite:typo.db\npolicies: { codes: { expireAt: at } }', 1, /typo.db/],
  [['sweep'], 'store: mongodb://me:s3cret@127.0.0.1:1/app\npolicies: { codes: { expireAt: at } }', 1, /127.0.0.1:1/],
])('%j gives one line and touches nothing (%#)', async (args, config, status, why) => {
  const cwd = project(config);
  const { code, stdout, stderr } = await command([...args, '--json'], { cwd });
  const said = stderr
    .trim()
    .split('\n')
    .filter((line) => !line.startsWith('{'));
  expect([code, said]).toEqual([status, [expect.stringMatching(why)]]);
  const { message, hint } = JSON.parse(stdout).error;
  expect(`${message} ${hint}`).toMatch(why);
  expect(stdout + stderr).not.toContain('s3cret');
  expect(readdirSync(cwd)).toEqual(['shelflife.yaml']);
});

it('finds an SQLite path from the config file, and not from the working directory', async () => {
  const db = await arena(sqlite);
  await db.seed('codes', { old: { at: db.at(-DAY) } });
  const dir = project({ store: 'sqlite:test.db', policies: { codes: { expireAt: 'at' } } }, join(db.client.name, '..'));
  const cwd = tempDir();
  expect((await command(['--config', join(dir, 'shelflife.yaml'), 'sweep'], { cwd })).code).toBe(0);
  expect([await db.ids('codes'), existsSync(join(cwd, 'test.db'))]).toEqual([[], false]);
});

it('runs the demo on the real engine, and cleans up', async () => {
  const env = { TMPDIR: tempDir() };
  const { code, stdout } = await command(['demo', '--for', '3s', '--json'], { env });
  const { policies } = JSON.parse(stdout);
  expect([code, readdirSync(env.TMPDIR)]).toEqual([0, []]);
  expect(policies[0].removed).toBeGreaterThan(0);
  for (const { written, removed, stored } of policies) expect(written - stored).toBeGreaterThanOrEqual(removed);
});
