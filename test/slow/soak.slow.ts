import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { parseDuration } from '../../src/policy/duration.ts';
import { freePort, startReplicaSet } from '../support/mongod.js';
import { openFixture } from '../support/mongodb-harness.ts';
import { alertReceiver } from '../support/receivers.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';
import { PATIENTLY, SCENARIO, scenario } from './scenario.ts';

const LENGTH = parseDuration(process.env.SHELFLIFE_SOAK ?? '10m');
const A_SECOND = 500;
/** In MiB. Over ten minutes, the heap's bound is reached by 16 bytes kept for each record. */
const GROWTH = { heap: 3, rss: 40 };

/** One worker under steady traffic, scraped and watched all along. Gives its memory after warming up, and at the end. */
async function soak(harness) {
  const place = await scenario(await harness.open());
  await place.keep('live', 1000);
  const port = await freePort();
  const slack = await alertReceiver();
  const worker = place.worker({
    config: { alerts: { webhook: slack.url } },
    args: ['--listen', String(port)],
    env: { NODE_OPTIONS: `--expose-gc --import=${new URL('weighed.js', import.meta.url)}` },
  });
  await expect.poll(worker.holds, PATIENTLY).toBe(true);

  let rounds = 0;
  async function weighAfter(length) {
    for (const end = performance.now() + length; performance.now() < end; ) {
      const reads = ['metrics', '_/status.json', '_/forecast.json'].map(async (path) => {
        expect(await (await fetch(`http://127.0.0.1:${port}/${path}`)).text()).not.toBe('');
      });
      await Promise.all([place.doom(`round${rounds++}`, A_SECOND, (n) => 1000 + n * 2), ...reads, sleep(1000)]);
    }
    const before = worker.logs('weighed').length;
    worker.child.kill('SIGUSR2');
    await expect.poll(() => worker.logs('weighed').length, PATIENTLY).toBe(before + 1);
    return worker.logs('weighed').at(-1);
  }
  const warm = await weighAfter(LENGTH / 3);
  const last = await weighAfter((LENGTH * 2) / 3);

  await place.expectPurged();
  await worker.stop();
  expect(worker.removed()).toBe(rounds * A_SECOND);
  expect(slack.heard()).toEqual([]);
  const latest = Math.max(...worker.logs('removed').map(({ worstLatenessMs }) => worstLatenessMs));
  return { name: harness.name, warm, last, latest };
}

it('memory stays flat in a soak', { timeout: LENGTH + SCENARIO.timeout }, async ({ annotate }) => {
  const server = await startReplicaSet();
  onTestFinished(server.close);
  const mongodb = { name: 'mongodb', open: () => openFixture(server.url) };
  for (const { name, warm, last, latest } of await Promise.all([soak(mongodb), soak(sqlite)])) {
    await annotate(`${name}: at most ${latest} ms late`);
    for (const [kind, bound] of Object.entries(GROWTH)) {
      await annotate(`${name}, ${kind}: ${warm[kind].toFixed(1)} to ${last[kind].toFixed(1)} MiB`);
      expect.soft(last[kind] - warm[kind]).toBeLessThan(bound);
    }
  }
});
