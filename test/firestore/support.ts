import { onTestFinished } from 'vitest';
import { compilePolicies } from '../../src/policy/compile.ts';
import { openFirestoreFixture } from '../support/firestore-harness.ts';

export const NOW = Date.UTC(2027, 0, 4, 12);
export const HOUR = 3_600_000;
export const PAST = new Date(NOW - HOUR);
export const FUTURE = new Date(NOW + HOUR);

/** A database on the test server, for as long as the test lasts. */
export async function open(options = {}) {
  const fixture = await openFirestoreFixture(options);
  onTestFinished(() => fixture.close());
  const policyOf = (config) => compilePolicies({ codes: config }, fixture.store.dialect)[0];
  return {
    ...fixture,
    policyOf,
    sweeperOf: (config = { expireAt: 'at' }) => fixture.store.sweeper(policyOf(config)),
    ids: async (collection = 'codes') => Object.keys(await fixture.all(collection)).sort(),
  };
}

/** `count` records named PREFIX0000 and so on, each with the same fields or with those of `fields(index)`. */
export function many(prefix, count, fields) {
  const named = (index) => [
    prefix + String(index).padStart(4, '0'),
    typeof fields === 'function' ? fields(index) : fields,
  ];
  return Object.fromEntries(Array.from({ length: count }, (_, index) => named(index)));
}

/** Runs one pass to its end, and says how many records it removed. */
export async function drain(sweeper, { cutoff = NOW, limit = 100, from = undefined } = {}) {
  const pass = sweeper.pass(from);
  let removed = 0;
  for (let more = true; more; ) {
    const step = await pass.step({ cutoff, limit });
    removed += step.removed;
    more = step.more;
  }
  return removed;
}
