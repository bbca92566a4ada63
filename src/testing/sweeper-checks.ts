import assert from 'node:assert/strict';
import { DAY, HOUR } from '../policy/duration.ts';
import type { PolicyConfig } from '../policy/schema.ts';
import { readTime } from '../policy/time-format.ts';
import type { Fields } from './fixture.ts';
import { type Check, CUTOFF } from './trial.ts';

const numbered = (length: number, prefix: string, fields: (n: number) => Fields): Record<string, Fields> =>
  Object.fromEntries(Array.from({ length }, (_, n) => [`${prefix}${n}`, fields(n)]));

export const sweeperChecks: Record<string, Check> = {
  async 'removes a record at its deadline and not before, in each format'(trial) {
    for (const format of trial.formats) {
      for (const config of [{ expireAt: 'at' }, { since: 'at', keep: '1h' }]) {
        const at = (offset: number): Fields => ({ at: trial.at(offset - (config.keep ? HOUR : 0), format) });
        const records = { old: at(-400 * DAY), due: at(0), next: at(1), later: at(DAY) };
        const { sweeper, sweep, ids } = await trial.seed({ ...config, format }, records);
        assert.equal(await sweeper.count(CUTOFF, 100), 2, format);
        assert.equal(await sweeper.count(CUTOFF + 2 * DAY, 100), 4, format);
        assert.equal(await sweeper.earliest({ cutoff: CUTOFF }), CUTOFF - 400 * DAY, format);
        assert.equal(await sweep(), 2, format);
        assert.deepEqual(await ids(), ['later', 'next'], format);
        assert.equal(await sweeper.earliest({ cutoff: CUTOFF }), CUTOFF + (format === 'seconds' ? 1000 : 1), format);
      }
    }
  },

  async 'removes only the declared format, and finds the rest'(trial) {
    const junk = { zero: 0, minus: -1, word: 'never', digits: String(CUTOFF - DAY), blank: '', truth: false };
    for (const format of trial.formats) {
      const values = { ...junk, ...Object.fromEntries(trial.formats.map((one) => [one, trial.at(-DAY, one)])) };
      const records = Object.fromEntries(Object.entries(values).map(([id, at]) => [id, { at }]));
      const { policy, sweeper, sweep, ids } = await trial.seed(
        { expireAt: 'at', format },
        { ...records, none: { n: 1 } },
      );
      assert.equal(await sweep(2), 1, format);
      assert.deepEqual(await ids(), [...Object.keys(values).filter((id) => id !== format), 'none'].sort());
      const { suspects, otherFields } = await sweeper.probe();
      assert.equal(otherFields, undefined);
      const problems = new Set(suspects.map(({ value }) => readTime(value, policy)));
      assert.ok(
        problems.has('type') && (problems.has('missing') || problems.has('null')),
        `${format}: ${[...problems]}`,
      );
    }
  },

  async 'reads ISO text by its time, not by its order'(trial) {
    const expired = [
      '2026-06-15T19:59:59+08:00',
      '2026-06-16T02:00:00+14:00',
      '2026-06-15 12:00:00Z',
      '2026-06-15T11:59Z',
    ];
    const live = [
      '2026-06-15T07:00:01-05:00',
      '2026-06-15 12:00:00.001Z',
      '2026-06-15T12:00:00.0001Z',
      '2026-02-30T00:00:00Z',
    ];
    const records = {
      ...numbered(4, 'expired', (n) => ({ at: expired[n] })),
      ...numbered(4, 'live', (n) => ({ at: live[n] })),
      date: { at: '2026-06-15' },
      local: { at: '2026-06-15 09:00:00' },
    };
    const { sweep, ids } = await trial.seed({ expireAt: 'at', format: 'iso', timeZone: 'America/New_York' }, records);
    assert.equal(await sweep(3), 5);
    assert.deepEqual(await ids(), ['live0', 'live1', 'live2', 'live3', 'local']);
  },

  async "gives `where` MongoDB's meaning"(trial) {
    const values = { a: 'a', upper: 'A', five: 5, seven: 7, text: '5', truth: true };
    const cases: [NonNullable<PolicyConfig['where']>[string], string[]][] = [
      ['a', ['a']],
      [5, ['five']],
      [null, ['none']],
      [{ $ne: true }, ['a', 'five', 'none', 'seven', 'text', 'upper']],
      [{ $ne: null }, Object.keys(values)],
      [{ $in: ['a', null, 7] }, ['a', 'none', 'seven']],
      [{ $in: [] }, []],
      [{ $nin: ['a', 5, true] }, ['none', 'seven', 'text', 'upper']],
      [{ $gte: 5, $lt: 7 }, ['five']],
      [{ $gt: 5 }, ['seven']],
      [{ $lte: 'A' }, ['text', 'upper']],
      [{ $exists: false }, ['none']],
    ];
    const at = trial.at(-1);
    const records = { ...Object.fromEntries(Object.entries(values).map(([id, k]) => [id, { at, k }])), none: { at } };
    for (const [k, gone] of cases) {
      const { sweeper, sweep, ids } = await trial.seed({ expireAt: 'at', where: { k } }, records);
      assert.equal(await sweeper.count(CUTOFF, 100), gone.length, JSON.stringify(k));
      await sweep(2);
      assert.deepEqual(
        await ids(),
        Object.keys(records)
          .filter((id) => !gone.includes(id))
          .sort(),
        JSON.stringify(k),
      );
    }
  },

  async 'splits equal deadlines into bounded steps, several at once'(trial) {
    const records = {
      ...numbered(60, 'same', () => ({ at: trial.at(-HOUR) })),
      ...numbered(60, 'apart', (n) => ({ at: trial.at(-n * 100_000) })),
      ...numbered(3, 'live', () => ({ at: trial.at(1) })),
    };
    for (const lanes of [1, 3]) {
      const { sweep, ids } = await trial.seed({ expireAt: 'at' }, records);
      assert.equal(await sweep(7, lanes), 120);
      assert.deepEqual(await ids(), ['live0', 'live1', 'live2']);
    }
  },

  async 'spares records that are renewed in mid-pass'(trial) {
    const { policy, sweeper, ids } = await trial.seed(
      { expireAt: 'at' },
      numbered(12, 'r', (n) => ({ at: trial.at(-n) })),
    );
    const pass = sweeper.pass();
    await pass.step({ cutoff: CUTOFF, limit: 2 });
    const renewed = (await ids()).slice(0, 5);
    for (const id of renewed) await trial.fixture.update(policy.collection, id, { at: trial.at(HOUR) });
    for (let more = true; more; ) ({ more } = await pass.step({ cutoff: CUTOFF, limit: 2 }));
    assert.deepEqual(await ids(), renewed);
  },

  async 'finds recent deadlines when told to skip old ones'(trial) {
    for (const format of trial.formats) {
      const records = { recent: { at: trial.at(-1000, format) }, live: { at: trial.at(1000, format) } };
      const { sweeper, sweep, ids } = await trial.seed({ expireAt: 'at', format }, records);
      assert.equal(await sweeper.earliest({ cutoff: CUTOFF, from: CUTOFF - 1000 }), CUTOFF - 1000, format);
      await sweep(10, 1, CUTOFF - 1000);
      assert.deepEqual(await ids(), ['live'], format);
    }
  },

  async 'evicts only those of the given records that are expired'(trial) {
    const records = {
      due: { at: trial.at(0) },
      live: { at: trial.at(1) },
      held: { at: trial.at(0), hold: true },
      other: { at: trial.at(0) },
    };
    const { policy, sweeper, ids } = await trial.seed({ expireAt: 'at', where: { hold: { $ne: true } } }, records);
    const native = ['due', 'live', 'held', 'absent'].map((id) => trial.store.table(policy).nativeId(id));
    assert.equal(await sweeper.evict(native, CUTOFF), 1);
    assert.deepEqual(await ids(), ['held', 'live', 'other']);
  },

  async 'names the other fields when no record has the one asked for'(trial) {
    const { sweeper, sweep } = await trial.seed(
      { expireAt: 'expiredAt' },
      numbered(3, 'r', () => ({ expireAt: trial.at(-1) })),
    );
    assert.equal(await sweep(), 0);
    assert.ok((await sweeper.probe()).otherFields?.includes('expireAt'));
  },
};
