import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { writeTime } from '../../src/policy/time-format.ts';
import { manualClock } from '../../src/testing/index.ts';
import { arena, DAY } from '../support/shelves.ts';
import { stores } from '../support/stores.ts';

const NOW = Date.UTC(2026, 8, 1, 23, 59, 59);

// The expected survivors come from how each record was made, and not from shelflife's own reading of it.
const FILTERS = [
  [undefined, () => true],
  [{ tag: 'a' }, (tag) => tag === 'a'],
  [{ tag: { $ne: 'a' } }, (tag) => tag !== 'a'],
  [{ tag: { $in: [null, 7] } }, (tag) => tag === undefined || tag === 7],
  [{ tag: { $gte: 5 } }, (tag) => tag === 7],
];

function spell(time, minutes, separator) {
  const zone = `${minutes < 0 ? '-' : '+'}${new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16)}`;
  return new Date(time + minutes * 60_000)
    .toISOString()
    .replace('T', separator)
    .replace('Z', minutes ? zone : 'Z');
}

describe.each(stores)('$name', (harness) => {
  it('leaves exactly the unexpired records, for any data, policy and step size', async () => {
    const db = await arena(harness);
    const formats = db.store.dialect.formats.filter((format) => !format.endsWith('Id'));
    const record = fc.record({
      seconds: fc.oneof(fc.integer({ min: -2, max: 2 }), fc.integer({ min: -90_000, max: 90_000 })),
      as: fc.oneof({ weight: 4, arbitrary: fc.constant('declared') }, fc.constantFrom(...formats, 'junk', 'missing')),
      junk: fc.constantFrom(0, -1, 12_345, '', 'soon', true),
      minutes: fc.constantFrom(0, 0, 480, -300, 345),
      separator: fc.constantFrom('T', ' '),
      tag: fc.constantFrom('a', 'b', 7, 2, undefined),
    });
    const scenario = fc.record({
      format: fc.constantFrom(...formats),
      keep: fc.constantFrom(undefined, 0, 1, 30),
      filter: fc.constantFrom(...FILTERS),
      step: fc.integer({ min: 1, max: 12 }),
      concurrency: fc.integer({ min: 1, max: 3 }),
      records: fc.array(record, { minLength: 1, maxLength: 40, size: 'max' }),
    });
    let runs = 0;

    const property = fc.asyncProperty(
      scenario,
      async ({ format, keep, filter: [where, matches], step, concurrency, records }) => {
        const name = `run${runs++}`;
        const [stored, survivors] = [{}, []];
        for (const [n, { seconds, as, junk, minutes, separator, tag }] of records.entries()) {
          const time = NOW + seconds * 1000 - (keep ?? 0) * DAY;
          const used = as === 'declared' ? format : as;
          const at = used === 'junk' ? junk : used === 'iso' ? spell(time, minutes, separator) : writeTime(time, used);
          stored[`r${n}`] = { n, ...(used !== 'missing' && { at }), ...(tag !== undefined && { tag }) };
          if (used !== format || seconds > 0 || !matches(tag)) survivors.push(`r${n}`);
        }
        await db.seed(name, stored, ['at', 'tag']);
        const rule = keep === undefined ? { expireAt: 'at' } : { since: 'at', keep: `${keep}d` };
        const tuning = { ...db.store.tuning, firstStep: step, largestStep: step };
        const shelf = db.shelf(
          { [name]: { ...rule, format, where, concurrency } },
          { clock: manualClock(NOW), store: { tuning } },
        );

        const [report] = (await shelf.sweep()).policies;
        expect(await db.ids(name)).toEqual(survivors.sort());
        expect(report).toMatchObject({ state: 'done', removed: records.length - survivors.length, left: 0 });
      },
    );
    await fc.assert(property, { seed: 20_270_104, numRuns: 25 });
  }, 120_000);
});
