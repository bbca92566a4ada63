import { expect, it, onTestFinished } from 'vitest';
import { ago, DAY, findings, open } from '../doctor/support.ts';
import { admin, startStandalone } from '../support/mongod.js';
import { openFixture } from '../support/mongodb-harness.ts';

it('on a large collection, doctor reads a bounded part, and a sweep builds no index for a TTL', async () => {
  const server = await startStandalone();
  onTestFinished(() => server.close());
  const db = await open({ open: () => openFixture(server.url) });
  const logs = db.client.collection('logs');
  const fill = [{ $documents: [{ n: { $range: [0, 110_000] } }] }, { $unwind: '$n' }, { $set: { at: ago(DAY) } }];
  await db.client.aggregate([...fill, { $out: 'logs' }]).toArray();
  const examined = async () => (await admin(server.url, { serverStatus: 1 })).metrics.queryExecutor.scannedObjects;
  const keeping = (keep, native) => db.shelf({ logs: { since: 'at', keep, native } });

  for (const indexed of [false, true]) {
    if (indexed) await logs.createIndex({ at: 1 });
    const before = await examined();
    expect(await findings(keeping('1h', false), 'policy-held')).toHaveLength(1);
    expect((await examined()) - before).toBeLessThan(20_000);
  }

  const lifetime = async () => (await logs.indexes()).find(({ name }) => name === 'at_1').expireAfterSeconds;
  await keeping('7d', true).sweep();
  expect(await lifetime()).toBe(7 * 86_400);
  expect((await keeping('7d', false).sweep()).policies[0].error.hint).toContain('shelflife apply');
  expect(await lifetime()).toBe(2 ** 31 - 1);
  expect(await keeping('7d', false).apply()).toMatchObject({ ok: true });
  expect(await lifetime()).toBeUndefined();
  expect(await logs.estimatedDocumentCount()).toBe(110_000);
}, 600_000);
