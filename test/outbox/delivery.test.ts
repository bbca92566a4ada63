import { randomBytes } from 'node:crypto';
import { Collection } from 'mongodb';
import { describe, expect, it, vi } from 'vitest';
import { forgetHandler, listParked } from '../../src/engine/outbox/parked.ts';
import { MOST } from '../../src/engine/outbox/policy-outbox.ts';
import { coreOf } from '../../src/shelflife.ts';
import { manualClock } from '../../src/testing/index.ts';
import { tempDir } from '../support/command.ts';
import { harness as mongodb } from '../support/mongodb-harness.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';
import { stores } from '../support/stores.ts';
import { archived, collect, depthOf, EMPTY, idsOf, onceAt } from './setting.ts';

const CODES = { codes: { expireAt: 'at' } };

async function withCodes(harness, count) {
  const db = await arena(harness);
  await db.seed('codes', { ...many(count, 'r', (n) => ({ at: db.at(-DAY - n), n })), live: { at: db.at(DAY), n: -1 } });
  return db;
}

describe.each(stores)('$name', (harness) => {
  it('gives the handler each removed record once, and leaves nothing behind', async () => {
    const db = await withCodes(harness, 250);
    const shelf = db.shelf(CODES);
    const events = collect(shelf, 'codes');
    expect(await shelf.sweep({ approve: true })).toMatchObject({ ok: true, removed: 250 });
    expect(await db.ids('codes')).toEqual(['live']);
    expect(idsOf(events)).toEqual(Object.keys(many(250, 'r', () => 0)).sort());
    expect(new Set(events.map(({ eventId }) => eventId)).size).toBe(250);
    const event = events.find(({ id }) => id === 'r7');
    expect(event).toMatchObject({ collection: 'codes', uncertain: false, data: { n: 7 } });
    expect(event.deadline.getTime()).toBe(event.data.at.toMillis?.() ?? Number(event.data.at));
    expect(await depthOf(shelf)).toEqual(EMPTY);
  });

  it('honours `where` and ISO text', async () => {
    const db = await arena(harness);
    const text = (offset) => db.at(offset, 'iso');
    await db.seed('codes', {
      old: { at: text(-DAY), hold: 0 },
      held: { at: text(-DAY), hold: 1 },
      soon: { at: text(3_600_000), hold: 0 },
    });
    const shelf = db.shelf({ codes: { expireAt: 'at', format: 'iso', where: { hold: { $ne: 1 } } } });
    const events = collect(shelf, 'codes');
    await shelf.sweep();
    expect([idsOf(events), await db.ids('codes')]).toEqual([['old'], ['held', 'soon']]);
  });

  it('delivers from a worker, also what another process evicts', async () => {
    const db = await withCodes(harness, 0);
    const clock = manualClock();
    const worker = db.shelf(CODES, { clock });
    const events = collect(worker, 'codes');
    await worker.start();
    await db.put('codes', { due: { at: db.at(60_000) }, later: { at: db.at(3_600_000) } });
    clock.advance('2m');
    await expect.poll(() => idsOf(events)).toEqual(['due']);

    const app = coreOf(db.shelf(CODES, { clock: manualClock(Date.now() + 7_200_000) }));
    expect(await app.evict(app.policy('codes'), ['later', 'live', 'none'])).toBe(1);
    await expect.poll(() => idsOf(events)).toEqual(['due', 'later']);
    expect(await db.ids('codes')).toEqual(['live']);
  });

  it('delivers an expired value that `records` replaces', async () => {
    const db = await arena(harness);
    if (harness.name !== 'sqlite') await db.create('codes', ['at']);
    const clock = manualClock();
    const shelf = db.shelf({ codes: { expireAt: 'at', ttl: '5m' } }, { clock });
    const events = collect(shelf, 'codes');
    const codes = shelf.records('codes');
    await codes.set('phone', 'first');
    await codes.set('phone', 'second');
    clock.advance('6m');
    await codes.set('phone', 'third');
    await shelf.sweep();
    expect(events.map(({ data }) => data.value)).toEqual(['"second"']);
    expect(await codes.get('phone')).toBe('third');
  });

  it('parks a record that keeps failing, delivers the rest, and retries it on request', async () => {
    const db = await withCodes(harness, 40);
    const clock = manualClock();
    const shelf = db.shelf(CODES, { clock });
    const [events, poisoned] = [[], new Set()];
    let broken = true;
    shelf.onExpire('codes', (records) => {
      const bad = records.find(({ id }) => id === 'r13');
      if (bad) poisoned.add(bad.eventId);
      if (bad && broken) throw new Error('no such user');
      events.push(...records);
    });
    await shelf.start();
    await expect.poll(() => events.length).toBe(39);
    const depthLater = () => {
      clock.advance(1);
      return depthOf(shelf);
    };
    await expect.poll(depthLater).toEqual({ waiting: 0, parked: 1 });
    expect((await shelf.status()).ok).toBe(false);
    expect(await listParked(coreOf(shelf), 'codes')).toMatchObject([
      { id: 'r13', error: expect.stringMatching(/no such user/) },
    ]);

    broken = false;
    expect(await shelf.retry('codes')).toBe(1);
    await expect.poll(() => depthOf(shelf)).toEqual(EMPTY);
    expect([events.length, poisoned.size]).toEqual([40, 1]);
  });

  it('keeps records for a handler that this process lacks, and archives them once', async () => {
    const db = await withCodes(harness, 0);
    const dir = tempDir();
    const policies = { codes: { expireAt: 'at', archive: { dir } } };
    const app = db.shelf(policies);
    const events = collect(app, 'codes');
    await app.sweep();
    await db.put('codes', { a: { at: db.at(-1000) }, b: { at: db.at(-1000) } });

    const cron = db.shelf(policies);
    expect(await cron.sweep()).toMatchObject({ ok: true, removed: 2 });
    await cron.sweep();
    expect(await depthOf(cron)).toEqual({ waiting: 2, parked: 0 });
    await app.sweep();
    expect([idsOf(events), idsOf(archived(dir, 'codes'))]).toEqual([
      ['a', 'b'],
      ['a', 'b'],
    ]);
    expect(await depthOf(app)).toEqual(EMPTY);
  });

  it('loses nothing when sweeps overlap', async () => {
    const db = await withCodes(harness, 200);
    const shelves = [db.shelf(CODES), db.shelf(CODES), db.shelf(CODES)];
    const lists = shelves.map((shelf) => collect(shelf, 'codes'));
    const reports = await Promise.all(shelves.map((shelf) => shelf.sweep({ approve: true })));
    expect(reports.map(({ policies }) => policies[0].error)).toEqual([undefined, undefined, undefined]);
    expect(reports.reduce((sum, { removed }) => sum + removed, 0)).toBe(200);
    expect(new Set(idsOf(lists.flat())).size).toBe(200);
    expect(new Set(lists.flat().map(({ eventId }) => eventId)).size).toBe(200);
    expect([await db.ids('codes'), await depthOf(shelves[0])]).toEqual([['live'], EMPTY]);
  });

  it('carries a record as large as the store allows', async () => {
    const db = await arena(harness);
    const size = { mongodb: 2 ** 24 - 100, firestore: 1_040_000 }[harness.name] ?? 9_000_000;
    const text = randomBytes(size).toString('base64url').slice(0, size);
    await db.seed('codes', { big: { at: db.at(-DAY), text }, live: { at: db.at(DAY) } });
    const shelf = db.shelf({ codes: { expireAt: 'at', archive: { dir: tempDir() } } });
    const events = collect(shelf, 'codes');
    expect((await shelf.sweep()).policies[0]).toMatchObject({ state: 'done', removed: 1 });
    expect(events[0].data.text === text).toBe(true);
    expect([await db.ids('codes'), await depthOf(shelf)]).toEqual([['live'], EMPTY]);
    expect(await shelf.restore('codes', { ttl: '1d' })).toMatchObject({ ok: true, restored: 1 });
    expect((await db.all('codes')).big.text === text).toBe(true);
  });
});

describe.each(stores.filter(({ name }) => name !== 'firestore'))('partitions on $name', (harness) => {
  it('delivers and archives the records of an expired partition', async () => {
    const db = await arena(harness);
    const dir = tempDir();
    await db.put(
      'logs_20270101',
      many(120, 'r', (n) => ({ n })),
    );
    await db.put('logs_20270109', { live: { n: 0 } });
    const policies = (keep) => ({ logs: { partitions: 'logs_{yyyy}{MM}{dd}', keep, archive: { dir } } });
    const shelf = db.shelf(policies('7d'), { clock: manualClock('2027-01-10T00:00:00Z') });
    const events = collect(shelf, 'logs');
    expect((await shelf.sweep({ approve: true })).policies[0]).toMatchObject({
      state: 'done',
      removed: 120,
      partitions: ['logs_20270101'],
    });
    expect(events[0]).toMatchObject({ collection: 'logs_20270101', deadline: new Date('2027-01-09T00:00:00Z') });
    expect([events.length, archived(dir, 'logs').length]).toEqual([120, 120]);
    expect([await db.ids('logs_20270101'), await db.ids('logs_20270109')]).toEqual([[], ['live']]);

    expect(await shelf.restore('logs', { ttl: '1d' })).toMatchObject({ restored: 0, refused: [{ count: 120 }] });
    await shelf.update(policies('30d'));
    expect(await shelf.restore('logs')).toMatchObject({ ok: true, restored: 120 });
    expect(await db.all('logs_20270101')).toEqual(many(120, 'r', (n) => ({ n })));
  });
});

it('MongoDB: delivers a late write to a partition, also when the drop was interrupted', async () => {
  const db = await arena(mongodb);
  await db.put('logs_20270101', { early: {} });
  await db.put('logs_20270109', { live: {} });
  await db.put('_shelflife_closing.0123abcd.logs_20261231', { interrupted: {} });
  const { rename } = Collection.prototype;
  vi.spyOn(Collection.prototype, 'rename').mockImplementation(async function (...args) {
    if (this.collectionName === 'logs_20270101') await writeLate();
    return rename.apply(this, args);
  });
  const writeLate = onceAt('', () => db.put('logs_20270101', { late: {} }));
  const logs = { partitions: 'logs_{yyyy}{MM}{dd}', keep: '7d' };
  const shelf = db.shelf({ logs }, { clock: manualClock('2027-01-10T00:00:00Z') });
  const events = collect(shelf, 'logs');
  expect(await shelf.sweep().finally(vi.restoreAllMocks)).toMatchObject({ ok: true, removed: 3 });
  expect(events.map(({ collection, id }) => `${collection} ${id}`).sort()).toEqual([
    'logs_20261231 interrupted',
    'logs_20270101 early',
    'logs_20270101 late',
  ]);
  const left = await db.client.listCollections({ name: /logs/ }).toArray();
  expect(left.map(({ name }) => name)).toEqual(['logs_20270109']);
});

describe('on any store', () => {
  it('has doctor report records that nothing will deliver any more', async () => {
    const db = await withCodes(sqlite, 2);
    const stranded = async (shelf) => (await shelf.doctor()).findings.filter(({ code }) => code === 'stranded-outbox');
    const before = coreOf(db.shelf({ codes: { expireAt: 'at', archive: { dir: tempDir() } } }));
    await before.evict(before.policy('codes'), ['r0', 'r1']);
    const after = db.shelf(CODES);
    await after.sweep({ approve: true });
    expect(await stranded(after)).toMatchObject([{ count: 2, severity: 'warning' }]);
    await forgetHandler(coreOf(after), 'codes');
    expect(await stranded(after)).toEqual([]);
  });

  it('creates no outbox for a policy that needs none', async () => {
    const db = await withCodes(sqlite, 3);
    expect((await db.shelf(CODES).sweep()).removed).toBe(3);
    expect(db.client.prepare("SELECT 1 FROM sqlite_schema WHERE name = '_shelflife_outbox'").get()).toBeUndefined();
  });

  it('gets over a handler that fails once, within one sweep', async () => {
    const db = await withCodes(sqlite, 1);
    const shelf = db.shelf(CODES);
    const calls = [];
    shelf.onExpire('codes', async ([{ eventId }]) => {
      if (calls.push(eventId) === 1) throw new Error('busy');
    });
    expect((await shelf.sweep()).ok).toBe(true);
    expect(calls).toEqual([calls[0], calls[0]]);
  });

  it('fails the sweep while a handler is down, calls it a bounded number of times, and loses nothing', async () => {
    const db = await withCodes(sqlite, 100);
    const shelf = db.shelf(CODES);
    let calls = 0;
    const remove = shelf.onExpire('codes', () => Promise.reject(new Error(`down ${calls++}`)));
    expect((await shelf.sweep()).policies[0]).toMatchObject({ state: 'failed', error: { code: 'DELIVERY' } });
    expect(calls).toBeLessThan(100);
    expect(await depthOf(shelf)).toEqual({ waiting: 100, parked: 0 });
    remove();
    const events = collect(shelf, 'codes');
    expect([(await shelf.sweep()).ok, events.length]).toEqual([true, 100]);
  });

  it('stops deleting when the outbox is full, says why, and goes on once the handler is forgotten', async () => {
    const db = await withCodes(sqlite, 0);
    const app = db.shelf(CODES);
    collect(app, 'codes');
    await app.sweep();
    await expect(forgetHandler(coreOf(app), 'codes')).rejects.toThrow(/still running/);
    db.client.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${MOST.records + 500})
      INSERT INTO codes (id, at) SELECT i, ${db.at(-DAY)} FROM n`);

    const cron = db.shelf(CODES);
    const [{ error, removed }] = (await cron.sweep()).policies;
    expect(error).toMatchObject({
      code: 'OUTBOX_FULL',
      message: expect.stringMatching(/this process does not/),
      hint: expect.stringMatching(/--forget-handler/),
    });
    expect([removed, await depthOf(cron)]).toEqual([MOST.records, { waiting: MOST.records, parked: 0 }]);
    expect(await forgetHandler(coreOf(cron), 'codes')).toBe(MOST.records);
    expect(await cron.sweep()).toMatchObject({ ok: true, removed: 500 });
    expect(await db.ids('codes')).toEqual(['live']);
  });

  it('closes although a handler never returns, and keeps its records', async () => {
    const db = await withCodes(sqlite, 2);
    const shelf = db.shelf(CODES);
    const called = new Promise((resolve) => shelf.onExpire('codes', () => new Promise(() => resolve(undefined))));
    await Promise.all([shelf.start(), called]);
    await shelf.close();
    expect(await depthOf(db.shelf(CODES))).toEqual({ waiting: 2, parked: 0 });
  });
});
