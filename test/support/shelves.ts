import { onTestFinished } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { writeTime } from '../../src/policy/time-format.ts';

export const DAY = 86_400_000;

/** `{ r0: fields(0), r1: fields(1), … }` */
export const many = (length, prefix, fields) =>
  Object.fromEntries(Array.from({ length }, (_, n) => [`${prefix}${n}`, fields(n)]));

/** A fresh database for one test, with the moves that the engine's tests share. */
export async function arena(harness) {
  const fixture = await harness.open();
  const shelves = [];
  onTestFinished(async () => {
    await Promise.all(shelves.map((shelf) => shelf.close()));
    await fixture.close();
  });
  return {
    ...fixture,
    /** The time that is `offset` milliseconds from now, as the store keeps one by default. */
    at: (offset, format = fixture.store.dialect.formats[0]) => writeTime(Date.now() + offset, format),
    async seed(collection, records, fields = ['at']) {
      await fixture.create(collection, fields);
      await fixture.put(collection, records);
    },
    ids: async (collection) => Object.keys(await fixture.all(collection)).sort(),
    /** A shelf on the fixture's store. `store` replaces some of the store's parts. `seen` collects its events. */
    shelf(policies, { store = {}, ...options } = {}) {
      const parts = { close: async () => {}, ...store };
      const wrapped = new Proxy(fixture.store, {
        get: (target, key) =>
          parts[key] ?? (typeof target[key] === 'function' ? target[key].bind(target) : target[key]),
      });
      const shelf = shelflife({ store: wrapped, policies, ...options });
      const seen = { removed: [], state: [], lease: [], failure: [], stuck: [], behind: [] };
      for (const name of Object.keys(seen)) shelf.on(name, (event) => seen[name].push(event));
      shelves.push(shelf);
      return Object.assign(shelf, { seen });
    },
    /** Store parts that pass each step through `around(step, request, policy)`. */
    aroundSteps: (around) => ({
      sweeper(policy) {
        const sweeper = fixture.store.sweeper(policy);
        const pass = (from) => {
          const inner = sweeper.pass(from);
          return { step: (request) => around(() => inner.step(request), request, policy) };
        };
        return new Proxy(sweeper, { get: (target, key) => (key === 'pass' ? pass : target[key]?.bind(target)) });
      },
    }),
  };
}
