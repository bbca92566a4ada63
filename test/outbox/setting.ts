import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll } from 'vitest';
import { startStandalone } from '../support/mongod.js';
import { openFixture } from '../support/mongodb-harness.ts';
import type { Harness } from '../support/stores.ts';

/** A MongoDB without transactions, which starts when a test of this file first needs it. */
export function standaloneHarness(): Harness {
  let starting: ReturnType<typeof startStandalone> | undefined;
  afterAll(async () => (await starting)?.close());
  return {
    name: 'standalone mongod',
    async open() {
      starting ??= startStandalone();
      return openFixture((await starting).url);
    },
  };
}

/** Adds a handler, and gives the list of all that it gets. */
export function collect(shelf, policy) {
  const events = [];
  shelf.onExpire(policy, (records) => void events.push(...records));
  return events;
}

export const idsOf = (events) => events.map(({ id }) => id).sort();

export const archiveFiles = (dir, policy) =>
  readdirSync(join(dir, policy))
    .sort()
    .map((name) => join(dir, policy, name));

// A kill can leave a file unfinished. Its batch was never released, and comes again.
export const archived = (dir, policy) =>
  archiveFiles(dir, policy)
    .filter((file) => file.endsWith('.gz'))
    .flatMap((file) => gunzipSync(readFileSync(file)).toString().split('\n').slice(0, -1))
    .map((line) => JSON.parse(line));

export const depthOf = async (shelf, name = undefined) =>
  (await shelf.status()).policies.find(({ policy }) => policy === (name ?? policy)).outbox;

export const EMPTY = { waiting: 0, parked: 0 };

/** Store parts that call `point(name)` before and after each stage of the outbox. Inside a transaction it is sync. */
export function withPoints(store, point) {
  const around =
    (name, work) =>
    async (...args) => {
      await point(`before ${name}`);
      const result = await work(...args);
      await point(`after ${name}`);
      return result;
    };
  const watched = (intake) => ({
    ...intake,
    pack(records) {
      point('in transaction');
      return intake.pack(records);
    },
    committed(entry) {
      point('after commit');
      intake.committed(entry);
    },
    intend: (records, remove) => intake.intend(records, around('delete', remove)),
  });
  return {
    async outbox() {
      const real = await store.outbox();
      return {
        ...real,
        remover: (policy, intake) => real.remover(policy, watched(intake)),
        exist: around('id check', real.exist),
        queue(policy) {
          const queue = real.queue(policy);
          const stages = ['put', 'swap', 'body', 'drop'].map((name) => [name, around(name, queue[name])]);
          return { ...queue, ...Object.fromEntries(stages) };
        },
        async *children(...args) {
          for await (const page of real.children(...args)) {
            yield { ...page, move: around('move children', (chosen, intake) => page.move(chosen, watched(intake))) };
          }
        },
      };
    },
  };
}

/** A `point` for `withPoints` that runs `act` the first time that it is at `name`. */
export function onceAt(name, act) {
  let acted: Promise<unknown> | undefined;
  return (at = name) => {
    if (at === name) acted ??= act();
    return at === name ? acted : undefined;
  };
}
