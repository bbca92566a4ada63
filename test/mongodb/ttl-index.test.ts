import fc from 'fast-check';
import { Long, ObjectId, Timestamp } from 'mongodb';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { isExpired } from '../../src/policy/expiry.ts';
import { admin, startStandalone } from '../support/mongod.js';
import { open, policyOn } from './support.ts';

let server = null;
beforeAll(async () => {
  server = await startStandalone({ args: ['--setParameter', 'ttlMonitorSleepSecs=1'] });
});
afterAll(() => server.close());

const NOW = Date.now();
const HOUR = 3_600_000;
const leaf = fc.constantFrom(
  ...[-3 * HOUR, -HOUR / 2, HOUR, -NOW, -NOW - 1000, 1e14].map((offset) => new Date(NOW + offset)),
  ...[null, 0, NOW - 3 * HOUR, Long.fromNumber(5), '2020-01-01T00:00:00Z', true],
  ...[new Timestamp({ t: 1, i: 1 }), ObjectId.createFromTime(1)],
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    leaf,
    fc.array(tie('value'), { maxLength: 3 }),
    fc.record({ b: tie('value') }, { requiredKeys: [], noNullPrototype: true }),
    fc.array(fc.record({ b: tie('value') }, { noNullPrototype: true }), { maxLength: 2 }),
  ),
}));
const documents = fc
  .sample(fc.record({ a: value, kind: fc.constantFrom('x', 'y', ['x']) }, { requiredKeys: [] }), {
    seed: 2,
    numRuns: 600,
  })
  .map((fields, _id) => ({ _id, ...fields }));

const RULES = [
  ['a', 0, undefined],
  ['a', 3600, { kind: 'x' }],
  ['a.b', 0, undefined],
  ['a.b.b', 3600, undefined],
  ['a.0', 0, undefined],
  ['a.1.b', 0, undefined],
];

test("the survivors are those of MongoDB's own TTL index, on a standalone", async () => {
  const { db, store, sweep } = await open(server.url);
  const idsIn = (name) => db.collection(name).distinct('_id');
  const configs = RULES.map(([since, seconds, where], n) => ({
    collection: `ours${n}`,
    since,
    keep: `${seconds}s`,
    where,
  }));
  for (const [n, [field, expireAfterSeconds, where]] of RULES.entries()) {
    await Promise.all(['ours', 'native'].map((side) => db.collection(side + n).insertMany(documents)));
    const partial = where && { partialFilterExpression: where };
    await db.collection(`native${n}`).createIndex({ [field]: 1 }, { expireAfterSeconds, ...partial });
    await sweep(configs[n], { cutoff: NOW });
  }
  const passes = async () => (await admin(server.url, { serverStatus: 1 })).metrics.ttl.passes;
  const before = await passes();
  await admin(server.url, { setParameter: 1, ttlMonitorEnabled: true });
  await expect.poll(passes, { interval: 250 }).toBeGreaterThan(before + 1);

  for (const [n, config] of configs.entries()) {
    const native = await idsIn(`native${n}`);
    const policy = policyOn(store, config);
    expect(native.length).toBeLessThan(documents.length);
    expect(await idsIn(`ours${n}`), config.since).toEqual(native);
    expect(
      documents.filter((one) => !isExpired(policy, one, NOW)).map(({ _id }) => _id),
      config.since,
    ).toEqual(native);
  }
});
