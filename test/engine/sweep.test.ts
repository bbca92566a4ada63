import { getEventListeners } from 'node:events';
import { describe, expect, it } from 'vitest';
import { Throttle } from '../../src/engine/throttle.ts';
import { ShelflifeError } from '../../src/index.ts';
import { coreOf } from '../../src/shelflife.ts';
import { manualClock } from '../../src/testing/index.ts';
import { tempDir } from '../support/command.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness } from '../support/sqlite-harness.ts';

const CODES = { codes: { expireAt: 'at' } };

async function withBacklog(count, collections = ['codes']) {
  const db = await arena(harness);
  for (const name of collections)
    await db.seed(name, { ...many(count, 'r', (n) => ({ at: db.at(-DAY - n) })), live: { at: db.at(DAY) } });
  return { ...db, small: { ...db.store.tuning, firstStep: 10, largestStep: 10 } };
}

describe('the brake', () => {
  it.each([
    [100, 'done'],
    [101, 'held'],
  ])('with %i records due is %s', async (count, state) => {
    const db = await withBacklog(count);
    expect((await db.shelf(CODES).sweep()).policies[0].state).toBe(state);
  });

  it('holds a policy whose index would be large, and does not build it', async () => {
    const db = await withBacklog(1);
    db.client.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
      INSERT INTO codes SELECT i, ${db.at(DAY)} FROM n`);
    const indexes = () =>
      db.client.prepare("SELECT count(*) FROM sqlite_master WHERE type = 'index' AND sql NOT NULL").pluck().get();
    expect((await db.shelf(CODES).sweep()).policies[0].hold.message).toMatch(/needs the index/);
    expect(indexes()).toBe(0);
    expect((await db.shelf(CODES).sweep({ approve: true })).removed).toBe(1);
    expect(indexes()).toBe(1);
  });

  it('lets a longer keep through however large the backlog, and holds the way back', async () => {
    const db = await withBacklog(0);
    const keeping = (keep) => db.shelf({ codes: { since: 'at', keep } });
    await keeping('1h').sweep();
    await db.put(
      'codes',
      many(200, 'r', () => ({ at: db.at(-DAY) })),
    );
    expect(await keeping('2h').sweep()).toMatchObject({ ok: true, removed: 200 });

    await db.put('codes', { between: { at: db.at(-5_400_000) } });
    expect((await keeping('1h').sweep()).policies[0]).toMatchObject({
      state: 'held',
      hold: { superseded: true, count: 1 },
    });
    expect((await keeping('1h').sweep({ approve: true })).removed).toBe(1);
    expect((await keeping('2h').sweep()).ok).toBe(true);
  });

  it('holds a shorter archive, however few records are due', async () => {
    const db = await withBacklog(1);
    const dir = tempDir();
    const sweep = async (keep) =>
      (await db.shelf({ codes: { expireAt: 'at', archive: { dir, keep } } }).sweep()).policies[0];
    expect([(await sweep('30d')).state, (await sweep('365d')).state]).toEqual(['done', 'done']);
    expect((await sweep('1d')).hold.message).toContain('archive files older than 1d');
  });

  it('applies to update, where going back is an edit like any other', async () => {
    const db = await withBacklog(200);
    const shelf = db.shelf({ codes: { since: 'at', keep: '7d' } });
    const update = async (keep, options) => (await shelf.update({ codes: { since: 'at', keep } }, options))[0];
    await shelf.sweep();
    expect([(await update('30d')).state, (await update('7d')).state]).toEqual(['active', 'active']);
    const { hold } = await update('1h');
    expect((await shelf.sweep()).removed).toBe(0);
    expect((await update('1h', { approve: [hold.fingerprint] })).state).toBe('active');
    expect((await shelf.sweep()).removed).toBe(200);
    await expect(update('soon')).rejects.toThrow(/policies.codes.keep/);
  });

  it('stops a sweep in mid-pass when another form is approved', async () => {
    const db = await withBacklog(100);
    const newer = db.shelf({ codes: { since: 'at', keep: '30d' } });
    const slowly = db.aroundSteps(async (step) => {
      await newer.sweep();
      return step();
    });
    const shelf = db.shelf({ codes: { expireAt: 'at', rate: '100/s' } }, { store: slowly });
    const [report] = (await shelf.sweep()).policies;
    expect(report).toMatchObject({ state: 'held', hold: { superseded: true } });
    expect(report.removed).toBeLessThan(100);
  });
});

it('writes nothing in a dry run', async () => {
  const db = await withBacklog(150);
  const before = db.client.serialize();
  const { policies } = await db.shelf(CODES).sweep({ dryRun: true, approve: true });
  expect(policies[0]).toMatchObject({ state: 'done', removed: 0, left: 150 });
  expect(db.client.serialize().equals(before)).toBe(true);
});

it('goes on with the other policies when one fails', async () => {
  const db = await withBacklog(5);
  const { ok, policies } = await db.shelf({ absent: { expireAt: 'at' }, ...CODES }).sweep();
  expect(ok).toBe(false);
  expect(policies).toMatchObject([
    { state: 'failed', error: { code: 'NO_COLLECTION' } },
    { state: 'done', removed: 5 },
  ]);
});

it('gives policies turns, so that a small one does not wait for a backlog', async () => {
  const db = await withBacklog(1000, ['big']);
  await db.seed(
    'codes',
    many(30, 'r', () => ({ at: db.at(-1000) })),
  );
  const shelf = db.shelf({ big: { expireAt: 'at' }, ...CODES }, { store: { tuning: db.small } });
  await shelf.sweep({ approve: true });
  const order = shelf.seen.removed.map(({ policy }) => policy);
  expect(order.lastIndexOf('codes')).toBeLessThan(order.length / 2);
});

it('backs off, shrinks the step and finishes', async () => {
  const db = await withBacklog(90);
  let refusals = 2;
  const store = db.aroundSteps(async (step, { limit }) => {
    if (refusals-- > 0) throw new ShelflifeError('BUSY', 'Too many requests.', { transient: true });
    if (limit > 20) throw new ShelflifeError('TOO_BIG', 'Too big.');
    return step();
  });
  const shelf = db.shelf(CODES, { store });
  expect(await shelf.sweep()).toMatchObject({ ok: true, removed: 90 });
  expect(shelf.seen.failure).toMatchObject([{ retrying: true }, { retrying: true }]);
  expect(await db.ids('codes')).toEqual(['live']);
});

it('fails when even one record is too big', async () => {
  const db = await withBacklog(3);
  const store = db.aroundSteps(() => Promise.reject(new ShelflifeError('TOO_BIG', 'Too big.')));
  expect((await db.shelf(CODES, { store }).sweep()).policies[0].error.code).toBe('TOO_BIG');
});

it('ends at its budget', async () => {
  const db = await withBacklog(100);
  const { ok, policies } = await db.shelf({ codes: { expireAt: 'at', rate: '1/h' } }).sweep({ budget: '300ms' });
  expect([ok, policies[0].state, policies[0].removed + policies[0].left]).toEqual([true, 'stopped', 100]);
  expect(policies[0].removed).toBeLessThanOrEqual(1);
});

it('still says what cannot expire when it is stopped', async () => {
  const db = await withBacklog(50);
  await db.put('codes', { wrong: { at: db.at(-DAY, 'seconds') } });
  const shelf = db.shelf({ codes: { expireAt: 'at', rate: '1/h' } });
  const stop = new AbortController();
  shelf.on('removed', () => stop.abort());
  expect(await shelf.sweep({ signal: stop.signal })).toMatchObject({
    ok: false,
    policies: [{ state: 'stopped', left: 49, stuck: [{ fits: 'seconds' }] }],
  });
});

it('says that a policy is held, even if it is stopped before it has counted', async () => {
  const db = await withBacklog(150);
  const stop = new AbortController();
  const size = () => new Promise(() => stop.abort());
  const sweeper = (policy) =>
    new Proxy(db.store.sweeper(policy), { get: (target, key) => (key === 'size' ? size : target[key]?.bind(target)) });
  expect(await db.shelf(CODES, { store: { sweeper } }).sweep({ signal: stop.signal })).toMatchObject({
    ok: false,
    policies: [{ state: 'held', removed: 0, error: { code: 'HELD' } }],
  });
});

it('is not done if it is stopped with deliveries left', async () => {
  const db = await withBacklog(5);
  const shelf = db.shelf(CODES);
  const stop = new AbortController();
  shelf.onExpire('codes', () => {
    stop.abort();
    throw new Error('Not now.');
  });
  expect((await shelf.sweep({ signal: stop.signal })).policies[0].state).toBe('stopped');
});

it('leaves no listener on a signal that outlives it', async () => {
  const shelf = (await withBacklog(1)).shelf(CODES);
  const { signal } = new AbortController();
  await shelf.sweep({ signal, budget: '1h' });
  expect([signal, coreOf(shelf).closing].flatMap((one) => getEventListeners(one, 'abort'))).toEqual([]);
});

it('reports the end of a pass whose progress it has reported', async () => {
  const shelf = (await withBacklog(150)).shelf({ codes: { expireAt: 'at', rate: '100/s' } });
  const seen = [];
  shelf.on('progress', (event) => seen.push(event));
  await shelf.sweep({ approve: true });
  expect(seen.at(-1)).toMatchObject({ removed: 150, left: 0 });
});

it.each([
  ['PERMISSION', 'failed', 10],
  ['OUTBOX_FULL', 'done', 30],
])('delivers what it has removed when a later step meets %s', async (code, state, count) => {
  const db = await withBacklog(30);
  const shelf = db.shelf(CODES, { store: { tuning: db.small } });
  const { outbox } = coreOf(shelf);
  const { remover } = outbox;
  let steps = 0;
  outbox.remover = async (policy) => {
    const inner = await remover(policy);
    const failing = (pass) => ({
      step: (request) => (++steps === 2 ? Promise.reject(new ShelflifeError(code, 'No.')) : pass.step(request)),
    });
    return { ...inner, pass: (from) => failing(inner.pass(from)) };
  };
  const delivered = new Set();
  shelf.onExpire('codes', (records) => {
    if (steps < 2) throw new Error('Not yet.');
    for (const { id } of records) delivered.add(id);
  });
  expect((await shelf.sweep()).policies[0]).toMatchObject({ state, removed: count });
  expect(delivered.size).toBe(count);
  expect(await db.ids('codes')).toContain('live');
});

it('holds a rate for overlapping sweeps together', async () => {
  const db = await withBacklog(100);
  const started = await db.store.now();
  await Promise.all([1, 2, 3].map(() => db.shelf({ codes: { expireAt: 'at', rate: '200/s' } }).sweep()));
  // The first step of 20 is free; a loaded machine can only make the rest take longer.
  expect((await db.store.now()) - started).toBeGreaterThanOrEqual(395);
  expect(await db.ids('codes')).toEqual(['live']);
});

it('follows a raised rate at once', async () => {
  const db = await withBacklog(20);
  const slow = db.shelf({ codes: { expireAt: 'at', rate: '1/d' } });
  const stop = new AbortController();
  slow.on('removed', () => stop.abort());
  expect((await slow.sweep({ signal: stop.signal })).removed).toBe(1);
  expect((await db.shelf({ codes: { expireAt: 'at', rate: '500/s' } }).sweep({ budget: '20s' })).removed).toBe(19);
});

it('deletes only inside its window, and not while paused', async () => {
  const db = await arena(harness);
  await db.seed('codes', { old: { at: Date.UTC(2026, 0) } });
  const clock = manualClock('2026-06-01T12:00+08:00');
  const shelf = db.shelf({ codes: { expireAt: 'at', window: '22:00-05:00', timeZone: 'Asia/Shanghai' } }, { clock });
  const sweep = async () => (await shelf.sweep()).policies[0];
  expect(await sweep()).toMatchObject({ state: 'waiting', left: 1 });
  clock.advance('13h');
  await shelf.pause('codes');
  expect(await sweep()).toMatchObject({ state: 'paused', left: 1 });
  await shelf.resume('codes');
  expect(await sweep()).toMatchObject({ state: 'done', removed: 1 });

  expect((await shelf.status()).history.map(({ what }) => what)).toEqual(['resumed', 'paused', 'approved']);
  clock.advance('30d');
  await sweep();
  expect(await db.store.state.get('history')).toBeUndefined();
});

it('says so when a trigger keeps expired rows', async () => {
  const db = await withBacklog(3);
  db.client.exec("CREATE TRIGGER keep BEFORE DELETE ON codes WHEN old.id = 'r1' BEGIN SELECT RAISE(IGNORE); END");
  expect((await db.shelf(CODES).sweep()).policies[0]).toMatchObject({
    removed: 2,
    error: { message: expect.stringMatching(/trigger/) },
  });
});

it('is not hurt by a listener that throws', async () => {
  const db = await withBacklog(3);
  const shelf = db.shelf(CODES);
  const warned = new Promise((resolve) => process.once('warning', resolve));
  shelf.on('removed', () => Promise.reject(new Error('mine')));
  expect((await shelf.sweep()).ok).toBe(true);
  expect((await warned).message).toContain('mine');
});

it('refuses state that a later version wrote, and deletes nothing', async () => {
  const db = await withBacklog(3);
  await db.store.state.swap('live:policy:codes', undefined, '{"v":2,"data":{}}');
  expect((await db.shelf(CODES).sweep()).policies[0]).toMatchObject({ removed: 0, error: { code: 'FORMAT' } });
});

describe('the throttle', () => {
  const tuning = { stepTime: 100, firstStep: 100, largestStep: 10_000 };
  const step = (throttle, msEach) =>
    throttle.noteStep(throttle.size, { removed: throttle.size }, throttle.size * msEach);

  it('sizes steps by their time, backs off when they slow down, and recovers', () => {
    const throttle = new Throttle(tuning);
    const settle = (msEach) => Array.from({ length: 10 }, () => step(throttle, msEach));
    expect([Math.max(...settle(0.1)), throttle.size]).toEqual([0, 1000]);
    expect(settle(1)[0]).toBeGreaterThan(0);
    expect(throttle.size).toBe(100);
    expect([settle(0.1).at(-1), throttle.size]).toEqual([0, 1000]);
  });

  it('rests while replication lag rises', () => {
    const throttle = new Throttle(tuning);
    const rests = [500, 3000, 5000, 4000, 100, 0, 0, 0].map((lag) => {
      throttle.noteLag(lag);
      return step(throttle, 1);
    });
    expect(rests).toEqual([0, 50, 100, 50, 25, 12.5, 0, 0]);
  });
});
