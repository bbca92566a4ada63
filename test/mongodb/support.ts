import { onTestFinished } from 'vitest';
import { compilePolicies } from '../../src/policy/compile.ts';
import { openFixture } from '../support/mongodb-harness.ts';

export const NOW = Date.UTC(2030, 0, 15, 12);
export const at = (offset) => new Date(NOW + offset);
export const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

export const policyOn = (store, config) => compilePolicies({ items: config }, store.dialect)[0];

/** Runs a pass to its end, `lanes` steps at a time, and gives every step's result. */
export async function drain(sweeper, { limit = 50, lanes = 3, cutoff = NOW, from = undefined } = {}) {
  const pass = sweeper.pass(from);
  const steps = [];
  const lane = async () => {
    for (let more = true; more; ) {
      const step = await pass.step({ cutoff, limit });
      steps.push(step);
      more = step.more;
    }
  };
  await Promise.all(times(lanes, lane));
  return { steps, removed: steps.reduce((sum, step) => sum + step.removed, 0) };
}

/** A database that lasts as long as the test, and its collection `items`. */
export async function open(server = undefined, options = undefined) {
  const fixture = await openFixture(server, options);
  onTestFinished(() => fixture.close());
  const { store, client: db } = fixture;
  const items = db.collection('items');
  const sweeper = (config) => store.sweeper(policyOn(store, config));
  return {
    ...fixture,
    db,
    items,
    sweeper,
    ids: async () => (await items.find({}, { sort: { _id: 1 } }).toArray()).map(({ _id }) => _id),
    async sweep(config, options = undefined) {
      const one = sweeper(config);
      await one.prepare();
      return drain(one, options);
    },
  };
}
