import { createRequire } from 'node:module';
import { defineInt } from 'firebase-functions/params';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { scheduledSweep } from '../../src/integrations/functions/index.ts';
import { openFirestoreFixture } from '../support/firestore-harness.ts';
import { harness as rtdb } from '../support/rtdb-harness.ts';
import { arena, DAY, many } from '../support/shelves.ts';

const logged = [];
const logger = createRequire(import.meta.url)('firebase-functions/logger');
vi.spyOn(logger, 'write').mockImplementation((entry) => logged.push(entry));
beforeEach(() => void logged.splice(0));

const firestore = { name: 'firestore', open: () => openFirestoreFixture() };
const schedule = 'every 60 minutes';
const policies = { codes: { expireAt: 'at' } };
const run = (cleanup) => cleanup.run({ scheduleTime: new Date().toISOString() });

test('is a scheduled function of the second generation, with the options that it was given', () => {
  const cleanup = scheduledSweep({ schedule, timeZone: 'Asia/Shanghai', memory: '512MiB', policies });
  expect(cleanup.__endpoint).toMatchObject({
    platform: 'gcfv2',
    availableMemoryMb: 512,
    timeoutSeconds: 300,
    scheduleTrigger: { schedule, timeZone: 'Asia/Shanghai' },
  });
});

test.each([
  [{ schedule, policies: { codes: { expiresAt: 'at' } } }, /expiresAt/],
  [{ schedule, policies: { codes: { since: 'at', keep: '1M' } } }, /minutes or months/],
  [{ schedule, policies: { codes: { expireAt: 'at', archive: { dir: 'old' } } } }, /files are lost/],
  [{ schedule, policies: {} }, /no policies/],
  [{ policies }, /no schedule/],
])('a mistake fails the deployment: %j', (options, message) => {
  expect(() => scheduledSweep(options)).toThrow(message);
});

describe.each([firestore, rtdb])('on $name', (harness) => {
  async function seeded(expired) {
    const fixture = await arena(harness);
    await fixture.seed('codes', {
      ...many(expired, 'old', () => ({ at: fixture.at(-DAY) })),
      live: { at: fixture.at(DAY) },
    });
    const define = (options = {}) => scheduledSweep({ schedule, policies, store: fixture.store, ...options });
    return { ...fixture, define };
  }

  test('removes what is expired, run after run, and logs it without ids', async () => {
    const { define, ids, put, at } = await seeded(3);
    const cleanup = define();
    await run(cleanup);
    expect(logged).toMatchObject([
      { severity: 'INFO', message: 'codes: Removed 3 records.', policy: 'codes', removed: 3 },
      { severity: 'INFO', event: 'swept', ok: true, removed: 3 },
    ]);
    await put('codes', { again: { at: at(-DAY) }, odd: { at: true } });
    await run(cleanup);
    expect(await ids('codes')).toEqual(['live', 'odd']);
    expect(logged).toContainEqual(expect.objectContaining({ severity: 'WARNING', event: 'stuck', count: 1 }));
    expect(JSON.stringify(logged)).not.toMatch(/odd|old0/);
  });

  test('throws while a policy is held, and goes on once that form is approved', async () => {
    const { define, ids } = await seeded(101);
    await expect(run(define())).rejects.toThrow(/"codes" is held: .* 101 records .* approve: \['\w+'\]/);
    const { severity, fingerprint } = logged[0];
    expect([severity, (await ids('codes')).length]).toEqual(['ERROR', 102]);
    await run(define({ approve: [fingerprint], dryRun: true }));
    expect(await ids('codes')).toHaveLength(102);
    await run(define({ approve: [fingerprint] }));
    expect(await ids('codes')).toEqual(['live']);
  });

  test('overlapping runs remove each record once', async () => {
    const { define, ids } = await seeded(200);
    const cleanup = define({ approve: true });
    await Promise.all([run(cleanup), run(cleanup), run(cleanup)]);
    expect(await ids('codes')).toEqual(['live']);
    expect(logged.filter(({ event }) => event === 'swept').reduce((sum, { removed }) => sum + removed, 0)).toBe(200);
  });

  test('stops before its timeout and says what is left, which the next run removes', async () => {
    const { define, ids } = await seeded(90);
    vi.stubEnv('TIMEOUT', '2');
    await run(define({ timeoutSeconds: defineInt('TIMEOUT'), policies: { codes: { expireAt: 'at', rate: '5/s' } } }));
    const [{ severity, state, removed, left }] = logged;
    expect([severity, state, removed + left]).toEqual(['WARNING', 'stopped', 90]);
    await run(define());
    expect(await ids('codes')).toEqual(['live']);
  });

  test('hands expired records to onExpire', async () => {
    const { define, ids } = await seeded(2);
    const seen = new Set();
    const codes = (records) => records.map(({ id }) => seen.add(id));
    await run(define({ policies: () => policies, onExpire: { codes } }));
    expect([[...seen].sort(), await ids('codes')]).toEqual([['old0', 'old1'], ['live']]);
  });
});

test('a policy that fails throws with the fix, after the others have run', async () => {
  const { store, seed, at, ids, database } = await arena(firestore);
  await seed('codes', { old: { at: at(-DAY) }, live: { at: at(DAY) } });
  database.indexes = {};
  const cleanup = scheduledSweep({
    schedule,
    store,
    policies: { ...policies, notes: { collection: '**/notes', expireAt: 'at' } },
  });
  await expect(run(cleanup)).rejects.toThrow(/"notes" failed: .* Add \{"fieldOverrides"/);
  expect(await ids('codes')).toEqual(['live']);
  expect(logged.at(-1).usage).toEqual(database.usage);

  database.fail('*', 'PERMISSION_DENIED', { times: Infinity });
  await expect(run(cleanup)).rejects.toThrow(/denied permission.*roles\/datastore.user/);
});
