import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { tempDir } from '../support/command.ts';
import { admin, freePort, startCluster, startReplicaSet } from '../support/mongod.js';
import { openFixture } from '../support/mongodb-harness.ts';
import { alertReceiver } from '../support/receivers.ts';
import { HOUR, holderAmong, PATIENTLY, POLICY, SCENARIO, scenario } from './scenario.ts';

async function started(starting) {
  const server = await starting;
  onTestFinished(server.close);
  return server;
}

it('a replica set whose primary steps down, and whose next is killed, in mid-purge', SCENARIO, async () => {
  const expired = 4000;
  const set = await started(startReplicaSet({ size: 3 }));
  const place = await scenario(await openFixture(set.url, { writeConcern: { w: 'majority' } }));
  await place.keep('live', 500);
  await place.doom('expired', expired, -HOUR);
  const workers = [1, 2].map(() => place.worker({ policy: { ...POLICY, rate: '100/s' } }));

  await expect.poll(place.left, PATIENTLY).toBeLessThan(expired * 0.9);
  const first = await set.primary();
  await admin(first.url, { replSetStepDown: 10, secondaryCatchUpPeriodSecs: 8 });
  await expect.poll(async () => (await set.primary()).port, PATIENTLY).not.toBe(first.port);

  const afterStepDown = await place.left();
  await expect.poll(place.left, PATIENTLY).toBeLessThan(afterStepDown - 200);
  expect(await place.left()).toBeGreaterThan(200);
  await (await set.primary()).kill();

  await place.expectPurged();
  await Promise.all(workers.map((worker) => worker.stop()));
});

it('two shards through mongos, sharded on another key than the time', SCENARIO, async () => {
  const cluster = await started(startCluster());
  const db = await openFixture(cluster.url);
  const place = await scenario(db);
  await admin(cluster.url, { shardCollection: `${db.client.databaseName}.items`, key: { _id: 'hashed' } });
  const perShard = async () => {
    const stats = await db.client
      .collection('items')
      .aggregate([{ $collStats: { count: {} } }])
      .toArray();
    return stats.map(({ count }) => count);
  };
  await place.keep('live', 500);
  await place.doom('spread', 3000, -HOUR);
  // One deadline for all, as `endOf` gives, which no range of times can split.
  await place.doom('tied', 1500, () => -2 * HOUR);
  expect((await perShard()).map((count) => count > 2000)).toEqual([true, true]);

  const workers = [place.worker(), place.worker()];
  await place.expectPurged();
  await place.doom('soon', 500, 2000);
  await place.expectPurged();
  await Promise.all(workers.map((worker) => worker.stop()));
  expect(workers[0].removed() + workers[1].removed()).toBe(5000);
});

it('a database that is away for a minute, with one alert and one notice of recovery', SCENARIO, async () => {
  const set = await started(startReplicaSet());
  const slack = await alertReceiver();
  const place = await scenario(await openFixture(set.url));
  await place.keep('live', 1000);

  // Each worker has a temporary folder of its own, as on two hosts.
  const ports = [await freePort(), await freePort()];
  const workers = ports.map((port) =>
    place.worker({
      policy: { ...POLICY, rate: '1000/s' },
      config: { alerts: { webhook: slack.url, lateAfter: '1d' } },
      args: ['--listen', String(port)],
      env: { TMPDIR: tempDir() },
    }),
  );
  const health = () => Promise.all(ports.map(async (port) => (await fetch(`http://127.0.0.1:${port}/healthz`)).status));
  await holderAmong(place, workers);
  await place.observer.pause('items');
  await place.doom('expired', 6000, -HOUR);
  await place.doom('meanwhile', 1000, 30_000);
  await place.observer.resume('items');
  await expect.poll(place.left, PATIENTLY).toBeLessThan(6000);

  await set.nodes[0].kill();
  const minute = sleep(60_000);
  await expect.poll(health, PATIENTLY).toEqual([503, 503]);
  await minute;
  await expect.poll(slack.heard, PATIENTLY).toEqual(['firing failed null']);
  await set.nodes[0].restart();

  await place.expectPurged();
  await expect.poll(health, PATIENTLY).toEqual([200, 200]);
  await expect.poll(slack.heard, PATIENTLY).toEqual(['firing failed null', 'resolved failed null']);
  await Promise.all(workers.map((worker) => worker.stop()));
});
