import { describe, expect, it } from 'vitest';
import { ShelflifeError, shelflife } from '../../src/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { tempDir } from '../support/command.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';
import { stores } from '../support/stores.ts';

const CODES = { codes: { expireAt: 'at' } };
const stateOf = (shelf) => shelf.seen.state.at(-1)?.state;
const leases = ({ seen }) =>
  [...new Map(seen.lease.map(({ policy, held }) => [policy, held]))]
    .filter(([, held]) => held)
    .map(([policy]) => policy);

describe.each(stores)('$name', (harness) => {
  it('removes what other writers add, at its deadline and never before', async () => {
    const db = await arena(harness);
    await db.seed('codes', { live: { at: db.at(DAY) } });
    const shelf = db.shelf(CODES);
    await shelf.start();
    const deadline = Date.now() + 1200;
    await db.put('codes', { soon: { at: db.at(1200) }, backDated: { at: db.at(-DAY) } });
    await expect.poll(() => db.ids('codes')).toEqual(['live']);
    expect(await db.store.now()).toBeGreaterThanOrEqual(deadline);
    await expect.poll(() => shelf.seen.removed.reduce((sum, { count }) => sum + count, 0)).toBe(2);
    expect(shelf.seen.failure).toEqual([]);
  });

  it('shares policies among workers, and hands them over on a clean stop', async () => {
    const db = await arena(harness);
    const policies = many(6, 'p', () => ({ collection: 'codes', expireAt: 'at' }));
    await db.seed('codes', { live: { at: db.at(DAY) } });
    const shelves = [db.shelf(policies), db.shelf(policies), db.shelf(policies)];
    await Promise.all(shelves.map((shelf) => shelf.start()));
    await expect.poll(() => shelves.flatMap(leases).sort()).toEqual(Object.keys(policies));
    await Promise.all([shelves[0].close(), shelves[1].close()]);
    await expect.poll(() => leases(shelves[2]).sort()).toEqual(Object.keys(policies));
    expect((await shelves[2].status()).workers).toMatchObject([
      { pid: process.pid, policies: expect.arrayContaining(['p0', 'p5']) },
    ]);
  });

  it('is paused and resumed from another process', async () => {
    const db = await arena(harness);
    await db.seed('codes', { live: { at: db.at(DAY) } });
    const [worker, operator] = [db.shelf(CODES), db.shelf(CODES)];
    await worker.start();
    await operator.pause('codes');
    await expect.poll(() => stateOf(worker)).toBe('paused');
    await db.put('codes', { old: { at: db.at(-DAY) } });
    expect((await operator.status()).policies[0]).toMatchObject({ state: 'paused', backlog: 1 });
    await operator.resume('codes');
    await expect.poll(() => db.ids('codes')).toEqual(['live']);
  });

  it('deletes nothing by a superseded policy, which cannot win approval back', async () => {
    const db = await arena(harness);
    await db.seed('logs', { ancient: { at: db.at(-90 * DAY) } });
    const keeping = (keep) => db.shelf({ logs: { since: 'at', keep } });
    const [old, newer, restarted] = [keeping('7d'), keeping('30d'), keeping('7d')];
    await old.start({ approve: true });
    await expect.poll(() => db.ids('logs')).toEqual([]);
    await newer.start();
    await db.put('logs', { between: { at: db.at(-10 * DAY) }, ancient: { at: db.at(-90 * DAY) } });
    await restarted.start({ approve: true });
    await expect.poll(() => [old, restarted].map(stateOf)).toEqual(['held', 'held']);
    await expect.poll(() => db.ids('logs')).toEqual(['between']);
    expect(old.seen.state.at(-1).hold.superseded).toBe(true);
  });
});

it('follows a manual clock, forwards and back', async () => {
  const db = await arena(sqlite);
  await db.seed('codes', { month: { at: db.at(30 * DAY) }, year: { at: db.at(365 * DAY) } });
  const clock = manualClock();
  await db.shelf(CODES, { clock }).start();
  clock.advance('31d');
  await expect.poll(() => db.ids('codes')).toEqual(['year']);
  clock.advance(-31 * DAY);
  await db.put('codes', { week: { at: db.at(7 * DAY) }, old: { at: db.at(-DAY) } });
  await expect.poll(() => db.ids('codes')).toEqual(['week', 'year']);
});

it('starts a held policy once it is approved elsewhere', async () => {
  const db = await arena(sqlite);
  await db.seed(
    'codes',
    many(150, 'r', () => ({ at: db.at(-DAY) })),
  );
  const worker = db.shelf(CODES);
  await worker.start();
  expect(worker.seen.state).toMatchObject([{ state: 'held', hold: { count: 150 } }]);
  expect(await worker.status()).toMatchObject({ ok: false, policies: [{ state: 'held', backlog: 150 }] });
  await db.shelf(CODES).update(CODES, { approve: true });
  await expect.poll(() => db.ids('codes')).toEqual([]);
});

it('changes retention while running', async () => {
  const db = await arena(sqlite);
  await db.seed('logs', { old: { at: db.at(-10 * DAY) }, fresh: { at: db.at(0) } });
  const shelf = db.shelf({ logs: { since: 'at', keep: '30d' } });
  await shelf.start();
  await shelf.update({ logs: { since: 'at', keep: '7d' } });
  await expect.poll(() => db.ids('logs')).toEqual(['fresh']);
});

it('reports a failure, and recovers by itself', async () => {
  const db = await arena(sqlite);
  const shelf = db.shelf(CODES);
  await shelf.start();
  expect(shelf.seen.state).toMatchObject([{ state: 'failed', error: { code: 'NO_COLLECTION' } }]);
  await db.seed('codes', { old: { at: db.at(-DAY) }, wrong: { at: db.at(-DAY, 'seconds') } });
  await expect.poll(() => [stateOf(shelf), shelf.seen.stuck.at(-1)?.stuck[0]?.fits]).toEqual(['active', 'seconds']);
  expect(await db.ids('codes')).toEqual(['wrong']);
});

it.each([
  [1, ['active'], [true]],
  [2, ['active', 'failed', 'active'], [true, false]],
])('after %i transient errors in a row, has been %j', async (errors, states, retrying) => {
  const db = await arena(sqlite);
  await db.seed('codes', { live: { at: db.at(DAY) } });
  let left = errors;
  const sweeper = (policy) => {
    const real = db.store.sweeper(policy);
    const fault = new ShelflifeError('UNREACHABLE', 'An election.', { transient: true });
    return { ...real, earliest: (span) => (left-- > 0 ? Promise.reject(fault) : real.earliest(span)) };
  };
  const shelf = db.shelf(CODES, { store: { sweeper } });
  await shelf.start();
  await db.put('codes', { old: { at: db.at(-DAY) } });
  await expect.poll(() => db.ids('codes')).toEqual(['live']);
  await expect.poll(() => shelf.seen.state.map(({ state }) => state)).toEqual(states);
  expect(shelf.seen.failure.map((failure) => failure.retrying)).toEqual(retrying);
});

it('says when it is behind, and when it has caught up', async () => {
  const db = await arena(sqlite);
  await db.seed('codes', { old: { at: db.at(-DAY) } });
  let broken = true;
  const store = db.aroundSteps((step) => (broken ? Promise.reject(new ShelflifeError('PERMISSION', 'No.')) : step()));
  const shelf = db.shelf(CODES, { store });
  await shelf.start();
  await expect.poll(() => shelf.seen.behind).toMatchObject([{ behind: true }]);
  await expect
    .poll(async () => (await shelf.status()).policies[0])
    .toMatchObject({ state: 'failed', error: { code: 'PERMISSION' } });
  broken = false;
  await expect.poll(() => shelf.seen.behind).toMatchObject([{ behind: true }, { behind: false }]);
});

it('keeps up among many live ISO records, in an offset that it has to learn', async () => {
  const db = await arena(sqlite);
  const local = (offset) => new Date(Date.now() + offset + 8 * 3_600_000).toISOString().replace('Z', '+08:00');
  await db.seed(
    'codes',
    many(5000, 'live', (n) => ({ at: local(3_600_000 + n) })),
  );
  await db.shelf({ codes: { expireAt: 'at', format: 'iso' } }).start();
  await db.put('codes', { soon: { at: local(300) }, utc: { at: db.at(300, 'iso') }, old: { at: local(-DAY) } });
  await expect.poll(async () => (await db.ids('codes')).filter((id) => !id.startsWith('live'))).toEqual([]);
  expect(await db.ids('codes')).toHaveLength(5000);
});

it('warns about a held policy when nobody listens', async () => {
  const db = await arena(sqlite);
  await db.seed(
    'codes',
    many(101, 'r', () => ({ at: db.at(-DAY) })),
  );
  const shelf = shelflife({ store: db.url, policies: CODES });
  const warned = new Promise((resolve) => process.once('warning', resolve));
  await shelf.start();
  await shelf.close();
  expect((await warned).message).toMatch(/^codes: .*101 records/);
  await expect(shelf.sweep()).rejects.toMatchObject({ code: 'CLOSED' });
});

it('can be started before records() has made the default database', async () => {
  const shelf = shelflife({ baseDir: tempDir(), policies: { codes: { expireAt: 'at', ttl: '10ms' } } });
  const [removed, failures] = [[], []];
  shelf.on('removed', ({ count }) => removed.push(count));
  shelf.on('failure', (failure) => failures.push(failure));
  await shelf.start();
  await shelf.records('codes').set('phone', 1234);
  await expect.poll(() => removed).toEqual([1]);
  await shelf.close();
  expect(failures).toEqual([]);
});
