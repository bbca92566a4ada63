import { statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { manualClock } from '../../src/testing/manual-clock.ts';
import { tempDir } from '../support/command.ts';
import { stores } from '../support/stores.ts';
import { openShelf, partitionStores } from './support.ts';

const DAY = 86_400_000;
const dayName = (time) => `logs/${new Date(time).toISOString().slice(0, 10).replaceAll('-', '/')}`;

describe.each(partitionStores)('$name', ({ open }) => {
  test("only the old day goes, and not its year (the tutorial's fault)", async () => {
    const { shelf, fill, left } = await openShelf(open);
    const [old, ...live] = ['logs/2026/12/05', 'logs/2026/12/28', 'logs/2027/01/04'];
    await fill([old, ...live], 3);
    const report = await shelf.sweep();
    expect(report).toMatchObject({ ok: true, policies: [{ removed: 3, left: 0, partitions: [old], stuck: [] }] });
    expect(await left([old, ...live])).toEqual(live);
  });

  test('a partition goes at the very end of its period in the zone, plus `keep`', async () => {
    const policy = { partitions: 'logs_{yyyy}{MM}{dd}', keep: '1d', timeZone: 'America/New_York' };
    const { shelf, clock, fill, left } = await openShelf(open, policy, '2027-11-09T04:59:59.999Z');
    const names = ['logs_20271107', 'logs_20271108'];
    await fill(names);
    await shelf.sweep();
    expect(await left(names)).toEqual(names);
    clock.advance(1);
    await shelf.sweep();
    expect(await left(names)).toEqual(['logs_20271108']);
  });

  test('names that are no period are left alone and reported', async () => {
    const other = { other: { partitions: 'logs/{yyyy}/{MM}/week{dd}', keep: '999d' } };
    const { shelf, fill, left } = await openShelf(open, {}, undefined, other);
    const strays = ['logs/2026/02/30', 'logs/2026/12/01_copy', 'logs/meta'];
    const untouched = [...strays, 'logs/2026/12/week01', 'users'];
    await fill([...untouched, 'logs/2026/12/01']);
    const [report] = (await shelf.sweep()).policies;
    expect(report).toMatchObject({ partitions: ['logs/2026/12/01'], stuck: [{ count: 3, ids: strays }] });
    expect(await left(untouched)).toEqual(untouched);
  });

  test('number keys are parsed, and not compared as keys', async () => {
    const { shelf, clock, fill, left } = await openShelf(open, { partitions: 'logs/{seconds}' });
    const key = (days) => `logs/${(clock.now() - days * DAY) / 1000 + 1}`;
    const staying = [key(0), key(6), 'logs/2027', 'logs/20270104', `logs/${clock.now() - 30 * DAY}`];
    await fill([key(8), ...staying]);
    await shelf.sweep();
    expect(await left([key(8), ...staying])).toEqual(staying);
  });

  test.each([
    ['months', ['2026-11-01', '2026-12-01', '2027-01-01'], 1],
    ['weeks', ['2026-12-14', '2026-12-21', '2026-12-28'], 2],
    ['days', ['2026-12-01', '2026-12-27', '2026-12-28'], 2],
    ['30 days', ['2026-11-10', '2026-12-10'], 1],
    ['thirds of a month', ['2026-12-01', '2026-12-11', '2026-12-21'], 2],
    ['days in an unnamed zone', ['2026-12-25T16:00Z', '2026-12-26T16:00Z', '2026-12-27T16:00Z'], 2],
    ['hours', ['2026-12-28T10:00Z', '2026-12-28T11:00Z', '2026-12-28T13:00Z'], 2],
    ['months, with a long gap,', ['2026-06-01', '2026-11-01'], 2],
    ['quarters', ['2026-07-01', '2026-10-01'], 1],
    ['years', ['2025-01-01', '2026-01-01'], 1],
  ])('number keys that start %s last that long', async (_, days, gone) => {
    const { shelf, fill, left } = await openShelf(open, { partitions: 'logs/{millis}' }, '2027-01-04T12:00Z');
    const names = days.map((day) => `logs/${Date.parse(day)}`);
    await fill(names);
    const states = await Promise.all(names.map(async (name) => (await shelf.explain('logs', name)).state));
    expect(states).toEqual(names.map((_, at) => (at < gone ? 'expired' : 'live')));
    // The second sweep sees fewer numbers, and must not take the buckets for shorter.
    await shelf.sweep();
    await shelf.sweep();
    expect(await left(names)).toEqual(names.slice(gone));
  });

  test('the brake, a dry run and status count records', async () => {
    const { shelf, fill, left } = await openShelf(open);
    const names = ['logs/2026/12/01', 'logs/2026/12/02', 'logs/2027/01/01'];
    await fill(names, 60);
    expect((await shelf.sweep()).policies).toMatchObject([{ state: 'held', hold: { count: 120, share: 2 / 3 } }]);
    expect((await shelf.sweep({ dryRun: true, approve: true })).policies).toMatchObject([{ removed: 0, left: 120 }]);
    expect((await shelf.status()).policies).toMatchObject([{ state: 'held', backlog: 120 }]);
    expect(await left(names)).toEqual(names);
    expect((await shelf.sweep({ approve: true })).removed).toBe(120);
    expect(await left(names)).toEqual(['logs/2027/01/01']);
  });

  test('a pattern that has never matched is an error, and one whose partitions have all gone is not', async () => {
    const { shelf, fill } = await openShelf(open);
    await fill(['logs/2026/1/5']);
    const error = { code: 'NO_COLLECTION', hint: expect.stringContaining('logs/2026/1') };
    expect((await shelf.sweep()).policies).toMatchObject([{ state: 'failed', error }]);
    await fill(['logs/2026/01/05']);
    expect((await shelf.sweep()).removed).toBe(1);
    expect((await shelf.sweep()).ok).toBe(true);
  });

  test('the worker drops a partition when it falls due, and again if a late write brings it back', async () => {
    const { shelf, clock, fill, left } = await openShelf(open);
    const names = ['logs/2026/12/28', 'logs/2026/12/29'];
    const dropped = [];
    shelf.on('removed', ({ partitions }) => dropped.push(...partitions));
    await fill(names);
    await shelf.start();
    clock.advance('12h');
    await expect.poll(() => dropped).toEqual([names[0]]);
    await fill([names[0]]);
    await expect.poll(() => dropped).toEqual([names[0], names[0]]);
    expect(await left(names)).toEqual([names[1]]);
  });
});

test('for any zone, clock and `keep`, the partitions that stay are those with a live instant', async () => {
  const { open } = stores.find(({ name }) => name === 'sqlite');
  const zones = ['UTC', 'Asia/Shanghai', 'America/Los_Angeles', 'Pacific/Kiritimati'];
  const minutes = fc.integer({ min: 0, max: 6000 });
  const holds = async (timeZone, length, keep, now, ages) => {
    const partitions = ['logs/{yyyy}-{MM}', 'logs/{yyyy}-{MM}-{dd}', 'logs/{yyyy}-{MM}-{dd} {HH}'][length];
    const time = Date.UTC(2027, 9, 30) + now * 180_000;
    const nameAt = (instant) => `logs/${new Date(instant).toLocaleString('sv', { timeZone }).slice(0, 7 + 3 * length)}`;
    const { shelf, fill, left } = await openShelf(open, { partitions, timeZone, keep: `${keep}m` }, time);
    const names = [...new Set(ages.map((age) => nameAt(time - age * 60_000)))];
    await fill(names);
    await shelf.sweep();
    // These names sort in time order.
    expect(await left(names)).toEqual(names.filter((name) => name >= nameAt(time - keep * 60_000)));
  };
  const inputs = [fc.constantFrom(...zones), fc.nat(2), minutes, minutes, fc.array(minutes, { minLength: 5 })];
  await fc.assert(fc.asyncProperty(...inputs, holds), { seed: 7, numRuns: 30 });
});

test('an SQLite file that shelflife made shrinks', async () => {
  const path = join(tempDir(), 'logs.db');
  const clock = manualClock('2027-01-04T12:00:00Z');
  const policies = { logs: { partitions: 'logs_{yyyy}{MM}{dd}', keep: '1d' } };
  const shelf = shelflife({ store: `sqlite:${path}`, policies, clock });
  onTestFinished(() => shelf.close());
  const logs = shelf.partitioned('logs');
  await logs.insertMany(Array.from({ length: 20_000 }, () => ({ text: 'x'.repeat(400) })));
  const full = statSync(path).size;
  clock.advance('2d');
  const id = await logs.insert({ text: 'live' });
  expect((await shelf.sweep({ approve: true })).removed).toBe(20_000);
  expect(statSync(path).size).toBeLessThan(full / 10);
  expect(await logs.get(id)).toEqual({ text: 'live' });
});

test('a MongoDB view with the name of a partition is not dropped', async () => {
  const { fixture, shelf, fill } = await openShelf(stores.find(({ name }) => name === 'mongodb').open);
  await fill([dayName(0)]);
  await fixture.client.createCollection(dayName(DAY), { viewOn: 'other', pipeline: [] });
  expect((await shelf.sweep()).policies[0].partitions).toEqual([dayName(0)]);
});

test.each([
  [{ where: { level: 'debug' } }, /dropped whole/, 'sqlite::memory:'],
  [{ cascade: [{ collection: 'a', foreignKey: 'b' }] }, /without reading/, 'sqlite::memory:'],
  [{}, /Firestore cannot drop/, 'firestore://demo-test'],
])('%j is refused with the reason', (extra, reason, store) => {
  const policies = { logs: { partitions: 'logs_{yyyy}', keep: '1d', ...extra } };
  expect(() => shelflife({ store, policies })).toThrow(reason);
});
