import { onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { manualClock } from '../../src/testing/index.ts';

export const NOW = Date.UTC(2027, 0, 4, 12);

/** The records of the policy `codes` in a fresh database, with a clock that stands at NOW. */
export async function openRecords(harness, policy = {}, others = {}) {
  const fixture = await harness.open();
  const clock = manualClock(NOW);
  const codes = policy.since ? policy : { expireAt: 'at', ttl: '5m', ...policy };
  if (harness.name === 'rtdb') await fixture.create('codes', ['at']);
  const shelves = [];
  const another = () => {
    shelves.push(
      shelflife({ store: { ...fixture.store, close: async () => undefined }, policies: { codes, ...others }, clock }),
    );
    return shelves.at(-1);
  };
  onTestFinished(async () => {
    await Promise.all(shelves.map((one) => one.close()));
    await fixture.close();
  });
  const shelf = another();
  const stored = async () => Object.keys(await fixture.all('codes')).length;
  return { shelf, another, clock, fixture, stored, records: shelf.records('codes') };
}
