import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { onlyTimeOf } from '../../src/doctor/conversion.ts';
import { stores } from '../support/stores.ts';
import { ago, ahead, DAY, descriptions, many, open } from './support.ts';

describe.each(stores)('plan and apply on $name', (harness) => {
  it('case 8: a shorter keep is shown with its count, and waits for approval', async () => {
    const db = await open(harness);
    await db.create('messages', ['sentAt']);
    await db.put(
      'messages',
      many(146, (n) => ({ sentAt: db.at(ago((n * 5 + 1) * DAY)) })),
    );
    const keeping = (keep) => db.shelf({ messages: { since: 'sentAt', keep } });
    expect(await keeping('1095d').apply()).toMatchObject({ ok: true, left: [] });
    expect(await keeping('1095d').plan()).toMatchObject({ ok: true, changes: [] });

    const shelf = keeping('30d');
    const { ok, changes } = await shelf.plan();
    expect(ok).toBe(false);
    expect(changes).toMatchObject([{ kind: 'approve', removes: 140, held: true }]);
    expect(descriptions(changes)).toMatch(/1095d → 30d.*96%/);
    expect(await shelf.apply()).toMatchObject({ ok: false, applied: [] });
    expect(await shelf.apply({ approve: ['another'] })).toMatchObject({ ok: false, applied: [] });
    expect(await shelf.apply({ approve: () => false })).toMatchObject({ ok: false, applied: [] });
    expect((await shelf.sweep()).removed).toBe(0);

    expect(await shelf.apply({ approve: [changes[0].fingerprint] })).toMatchObject({ ok: true, applied: changes });
    expect(await shelf.apply({ approve: true })).toMatchObject({ ok: true, applied: [] });
    expect((await shelf.sweep()).removed).toBe(140);
    expect(Object.keys(await db.all('messages'))).toHaveLength(6);
  });

  it('approves the form that it showed, and not one that took its place meanwhile', async () => {
    const db = await open(harness);
    await db.create('messages', ['sentAt']);
    await db.put(
      'messages',
      many(101, () => ({ sentAt: db.at(ago(10 * DAY)) })),
    );
    const shelf = db.shelf({ messages: { since: 'sentAt', keep: '30d' } });
    const approve = () => shelf.update({ messages: { since: 'sentAt', keep: '1d' } }).then(() => true);
    expect(await shelf.apply({ approve })).toMatchObject({ ok: false, applied: [] });
    expect((await shelf.sweep()).removed).toBe(0);
  });

  it('--fix converts only what means one time, and only under the policy', async () => {
    const db = await open(harness);
    const [past, future] = [ago(DAY), ahead(DAY)].map((date) => Math.floor(Number(date) / 1000) * 1000);
    const unsure = { day: '2020-01-02', slashes: '01/02/2020', small: 3600, spelled: 2020010212, never: 0 };
    await db.create('codes', ['at', 'hold']);
    await db.put('codes', {
      good: { at: db.at(future) },
      seconds: { at: past / 1000, note: 'stays' },
      text: { at: new Date(future).toISOString() },
      digits: { at: String(future) },
      held: { at: past / 1000, hold: true },
      ...Object.fromEntries(Object.entries(unsure).map(([id, at]) => [id, { at }])),
    });
    const before = await db.all('codes');
    const shelf = db.shelf({ codes: { expireAt: 'at', where: { hold: { $ne: true } } } });
    await shelf.apply();
    const plan = await shelf.plan({ fix: true });
    expect(plan.changes).toMatchObject([
      { kind: 'convert', removes: 1, description: expect.stringContaining('3 records') },
    ]);
    expect(plan.problems).toMatchObject([{ severity: 'info', count: 4 }]);
    expect(await db.all('codes')).toEqual(before);

    expect(await shelf.apply({ fix: true })).toMatchObject({ ok: true, applied: [{ kind: 'convert' }] });
    const converted = {
      seconds: { at: db.at(past), note: 'stays' },
      text: { at: db.at(future) },
      digits: { at: db.at(future) },
    };
    expect(await db.all('codes')).toEqual({ ...before, ...converted });
    expect((await shelf.apply({ fix: true })).applied).toEqual([]);
  });

  it('--fix is no way round the brake, and goes through many pages', async () => {
    const db = await open(harness);
    await db.create('codes', ['at']);
    await db.put(
      'codes',
      many(520, () => ({ at: '2020-01-01T00:00:00Z' })),
    );
    const shelf = db.shelf({ codes: { expireAt: 'at' } });
    expect(await shelf.apply({ fix: true })).toMatchObject({
      ok: false,
      left: [{ kind: 'convert', removes: 520, held: true }],
    });
    expect((await shelf.sweep()).removed).toBe(0);
    expect(await shelf.apply({ fix: true, approve: true })).toMatchObject({ ok: true });
    expect(await db.all('codes')).toEqual(many(520, () => ({ at: db.at(Date.UTC(2020, 0, 1)) })));
  });

  it('--fix leaves a record that was renewed after it was read', async () => {
    const db = await open(harness);
    await db.create('codes', ['at']);
    await db.put(
      'codes',
      many(2, () => ({ at: '2020-01-01T00:00:00Z' })),
    );
    const renewed = db.at(ahead(DAY));
    const real = await db.store.inspector();
    const rewrite = (...args) => db.update('codes', 'r0', { at: renewed }).then(() => real.rewrite(...args));
    const store = { ...db.store, inspector: async () => ({ ...real, rewrite }), close: async () => {} };
    await db.shelf({ codes: { expireAt: 'at' } }, { store }).apply({ fix: true });
    expect(await db.all('codes')).toEqual({ r0: { at: renewed }, r1: { at: db.at(Date.UTC(2020, 0, 1)) } });
  });
});

describe.each(stores.filter(({ name }) => name !== 'sqlite'))('native: true on $name', (harness) => {
  it('case 5: is refused where the TTL cannot say it, and the sweeper does it', async () => {
    const db = await open(harness);
    await db.create('rows', ['deletedAt']);
    await db.put('rows', {
      old: { deletedAt: db.at(ago(40 * DAY)) },
      recent: { deletedAt: db.at(ago(DAY)) },
      live: { n: 1 },
    });
    const policy = { since: 'deletedAt', keep: '30d', where: { deletedAt: { $ne: null } } };
    expect((await db.shelf({ rows: policy }).plan()).problems).toEqual([]);
    const shelf = db.shelf({ rows: { ...policy, native: true } });
    const reason = { mongodb: 'a partial index cannot say', firestore: 'needs `expireAt`', rtdb: 'no TTL of its own' }[
      harness.name
    ];
    expect((await shelf.apply()).problems).toMatchObject([
      { code: 'native-refused', message: expect.stringContaining(reason) },
    ]);
    expect(await shelf.sweep()).toMatchObject({ ok: harness.name === 'rtdb', removed: 1 });
    expect(Object.keys(await db.all('rows')).sort()).toEqual(['live', 'recent']);
  });
});

describe('the one time that a value means', () => {
  it('is the same in every spelling', () => {
    const seconds = fc.integer({ min: 1_100_000_000, max: 1_999_999_999 });
    const property = fc.property(seconds, (second) => {
      const time = second * 1000;
      for (const value of [time, second, String(time), String(second), new Date(time), new Date(time).toISOString()]) {
        expect(onlyTimeOf(value, undefined)).toBe(time);
      }
    });
    fc.assert(property, { seed: 5 });
  });

  it('needs a zone for local text, and a reading that the clocks showed once', () => {
    expect(onlyTimeOf('2026-06-01 12:00', undefined)).toBeUndefined();
    expect(onlyTimeOf('2026-06-01 12:00', 'Europe/Berlin')).toBe(Date.UTC(2026, 5, 1, 10));
    expect(onlyTimeOf('2026-10-25 02:30', 'Europe/Berlin')).toBeUndefined();
    expect(onlyTimeOf('2026-03-29 02:30', 'Europe/Berlin')).toBeUndefined();
  });

  it.each([604_800_000, 2_592_000_000, 202_701_041_230, 20_270_104_123_000, true, [1_700_000_000]])(
    'is none for %j',
    (value) => {
      expect(onlyTimeOf(value, 'UTC')).toBeUndefined();
    },
  );
});
