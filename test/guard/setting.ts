import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { mongodb } from '../../src/stores/mongodb/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { openFixture } from '../support/mongodb-harness.ts';
import type { TestFixture } from '../support/stores.ts';

export const NOW = Date.UTC(2030, 0, 10, 12);
export const PAST = new Date(NOW - 1000);
export const FUTURE = new Date(NOW + 3_600_000);

export const idsOf = (records) => records.map(({ _id }) => _id).sort();

/**
 * One database for a test file. The function that it gives makes a collection of its own for a test, with the given
 * policies on it: `raw` is the driver's handle and `guarded` the guard.
 */
export function useDatabase() {
  let fixture: TestFixture;
  let count = 0;
  beforeAll(async () => {
    fixture = await openFixture(undefined, { monitorCommands: true, writeConcern: { w: 1 } });
  });
  afterAll(() => fixture.close());

  return async (policy = { expireAt: 'at' }, records = [], indexes = []) => {
    const db = fixture.client;
    const name = `c${++count}`;
    const policies = Object.fromEntries(
      [policy].flat().map((one, place) => [place ? `${name}-${place}` : name, { collection: name, ...one }]),
    );
    const clock = manualClock(NOW);
    const shelf = shelflife({ store: mongodb(db), policies, clock });
    onTestFinished(() => shelf.close());
    const raw = db.collection(name);
    if (indexes.length > 0) await raw.createIndexes(indexes);
    if (records.length > 0) await raw.insertMany(records);
    const stored = async () => idsOf(await raw.find().toArray());
    return { db, name, shelf, clock, raw, guarded: shelf.guard(raw), stored };
  };
}
