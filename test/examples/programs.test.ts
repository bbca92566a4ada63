import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { startNode, tempDir } from '../support/command.ts';

const DAY = 86_400_000;

/** A program in a folder of its own. `open` reaches the records that it keeps there, as they were `ago` ms ago. */
function program(name) {
  const cwd = tempDir();
  const path = fileURLToPath(new URL(`../../examples/${name}.js`, import.meta.url));
  const start = (args = [], env = {}) => startNode([path, ...args], { cwd, env });
  const open = (policy, config, ago = 0) => {
    const clock = ago ? manualClock(Date.now() - ago) : undefined;
    const shelf = shelflife({ baseDir: cwd, policies: { [policy]: config }, clock });
    onTestFinished(() => shelf.close());
    return shelf.records(policy);
  };
  return { start, open, run: (...args) => start(...args).exited };
}

test('a verification code works once, and not after it has expired', async () => {
  const { run } = program('verification-codes');
  const send = async (phone, env) => (await run(['send', phone], env)).stdout.match(/code is (\d{6})/)?.[1];
  const code = await send('1');
  expect(await send('1')).toBeUndefined();
  const racers = await Promise.all([1, 2, 3].map(() => run(['verify', '1', code])));
  expect(racers.filter(({ stdout }) => stdout === 'Accepted.\n')).toHaveLength(1);

  const expired = await send('2', { CODE_TTL: '0s' });
  expect(await run(['verify', '2', expired])).toMatchObject({ code: 1, stdout: expect.stringContaining('Refused') });
});

test('a login session slides with each request, and ends when it is idle', async () => {
  const { start, open } = program('login-sessions');
  const server = start([], { PORT: '0' });
  await expect.poll(() => server.stdout + server.stderr).toContain('Listening');
  const [address] = server.stdout.match(/http:\S+/);
  const login = await fetch(`${address}/login`, { method: 'POST', body: new URLSearchParams({ name: 'ada' }) });
  await login.json();
  const me = () => fetch(`${address}/me`, { headers: { cookie: login.headers.get('set-cookie').split(';')[0] } });

  const sessions = open('sessions', { expireAt: 'expiresAt' });
  const [{ id }] = (await sessions.page()).entries;
  await sessions.expire(id, '5m');
  expect(await (await me()).json()).toEqual({ name: 'ada' });
  expect(await sessions.ttl(id)).toBeGreaterThan(25 * 60_000);

  await sessions.expire(id, '0s');
  expect((await me()).status).toBe(401);
  await expect.poll(() => server.stdout).toContain('Deleted idle sessions: 1');
  server.child.kill('SIGTERM');
  expect(await server.exited).toMatchObject({ code: 0, stderr: '' });
});

test('a log line is kept to the end of its fifteenth day in Shanghai', async () => {
  const { run, open } = program('daily-logs');
  const old = open('logs', { expireAt: 'expiresAt', ttl: '15d' }, 16 * DAY);
  await old.set('old', { at: 0, message: 'Old line' });

  const { stdout, code } = await run(['Disk is full'], { TZ: 'America/Los_Angeles' });
  const [, written, until] = stdout.match(/^(\S+) \S+ {2}Disk is full {2}\(kept until (\S+) 00:00:00\)$/m);
  expect(new Date(until) - new Date(written)).toBe(16 * DAY);
  expect(stdout).toContain('Lines kept: 1. Expired lines deleted: 1.');
  expect(code).toBe(0);
});

test('failed orders follow the number of days, and each is replayed once', async () => {
  const { run, open } = program('failed-orders');
  const failedAgo = (days) => open('orders', { since: 'failedAt', keep: '7d' }, days * DAY);
  const recent = Array.from({ length: 120 }, (_, n) => `recent-${n}`);
  await failedAgo(40).set('ancient', { reason: 'Lost' });
  await failedAgo(10).set('old', { reason: 'Lost' });
  await failedAgo(2).setMany(recent.map((id) => [id, { reason: 'Timeout' }]));
  await run(['fail', 'new', 'Card declined']);
  expect((await run(['list'])).stdout).not.toMatch(/^old/m);

  expect(await run(['keep', '1'])).toMatchObject({ code: 1, stderr: expect.stringContaining('Not changed') });
  expect(await run(['keep', '30'])).toMatchObject({ code: 0 });
  const consumers = await Promise.all([1, 2, 3].map(() => run(['replay'])));
  const replayed = consumers.flatMap(({ stdout }) => stdout.match(/(?<=Compensated )[\w-]+/g) ?? []);
  expect(replayed.sort()).toEqual(['new', 'old', ...recent].sort());
  expect((await run([])).stdout).toBe('Failed orders are kept for 30 days.\n');
});
