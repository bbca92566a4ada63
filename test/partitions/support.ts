import { onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { manualClock } from '../../src/testing/manual-clock.ts';
import { stores } from '../support/stores.ts';

export const partitionStores = stores.filter(({ name }) => name !== 'firestore');

/** A shelf with the policy `logs`, on a database that lasts as long as the test. */
export async function openShelf(open, policy, now = '2027-01-04T12:00:00Z', others = {}) {
  const fixture = await open();
  const clock = manualClock(now);
  const policies = { logs: { partitions: 'logs/{yyyy}/{MM}/{dd}', keep: '7d', ...policy }, ...others };
  const shelf = shelflife({ store: fixture.store, policies, clock });
  onTestFinished(async () => {
    await shelf.close();
    await fixture.close();
  });
  return {
    fixture,
    clock,
    shelf,
    /** Makes partitions as the user's own code would. */
    async fill(names, records = 1) {
      const rows = Object.fromEntries(Array.from({ length: records }, (_, n) => [`r${n}`, { text: 'hello' }]));
      for (const name of names) await fixture.put(name, rows);
    },
    /** Those of the names that still hold records. */
    async left(names) {
      const held = await Promise.all(names.map((name) => fixture.all(name)));
      return names.filter((_, at) => Object.keys(held[at]).length > 0);
    },
  };
}
