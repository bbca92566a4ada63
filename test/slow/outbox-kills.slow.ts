import { it, onTestFinished } from 'vitest';
import { survivesKills } from '../outbox/killing.ts';
import { standaloneHarness } from '../outbox/setting.ts';
import { startCluster } from '../support/mongod.js';
import { openFixture } from '../support/mongodb-harness.ts';
import { stores } from '../support/stores.ts';

it.each([...stores, standaloneHarness()])(
  '$name: loses nothing over many kills',
  (harness) => survivesKills(harness, 10, 12),
  300_000,
);

it('loses nothing over kills behind a mongos', async () => {
  const cluster = await startCluster();
  onTestFinished(cluster.close);
  await survivesKills({ name: 'mongos', open: () => openFixture(cluster.url) }, 3, 12);
}, 400_000);
