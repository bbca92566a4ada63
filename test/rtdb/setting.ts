import { onTestFinished } from 'vitest';
import { pushIdPrefix } from '../../src/policy/time-format.ts';
import { coreOf, shelflife } from '../../src/shelflife.ts';
import { manualClock } from '../../src/testing/index.ts';
import { openOnTestServer } from '../support/rtdb-harness.ts';

export const NOW = Date.UTC(2027, 0, 4, 12);
export const HOUR = 3_600_000;
export const PAST = NOW - HOUR;
export const FUTURE = NOW + HOUR;

export const pushId = (time, serial = 0) => pushIdPrefix(time) + String(serial).padStart(12, '0');

/** `count` records, by the key `prefix` and a number. */
export const many = (count, prefix, make) =>
  Object.fromEntries(Array.from({ length: count }, (_, at) => [`${prefix}${at}`, make(at)]));

/** A shelf on the test server, with the indexes that its policies need, and a manual clock unless `clock` is false. */
export async function setting(policies, { data = {}, indexed = true, clock = manualClock(NOW) } = {}) {
  const fixture = await openOnTestServer();
  const { server } = fixture;
  const shelf = shelflife({ store: fixture.store, policies, clock: clock || undefined });
  const failures = [];
  shelf.on('failure', ({ error }) => failures.push(error));
  onTestFinished(async () => {
    server.database.intercept = undefined;
    await shelf.close();
    await fixture.close();
  });
  for (const policy of indexed ? shelf.policies : []) {
    if (policy.kind === 'field') await fixture.create(policy.collection, [policy.field]);
  }
  for (const [path, value] of Object.entries(data)) server.database.set(path, value);
  const core = coreOf(shelf);
  return {
    ...fixture,
    shelf,
    clock,
    failures,
    db: server.database,
    keys: (path) => Object.keys(server.database.get(path) ?? {}).sort(),
    sweeper: core.sweeper(shelf.policies[0]),
    sweep: async (options = {}) => (await shelf.sweep({ approve: true, ...options })).policies[0],
  };
}

/** The bytes that the server sends while `work` runs. */
export async function trafficOf(db, work) {
  const before = db.traffic.sent;
  await work();
  return db.traffic.sent - before;
}

/** Calls `action` before the `nth` request that `matches`, and gives the server its result as the fault. */
export function atRequest(db, matches, action, nth = 1) {
  let seen = 0;
  db.intercept = (request) => (matches(request) && ++seen === nth ? action() : undefined);
}
