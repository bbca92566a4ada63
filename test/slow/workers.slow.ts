import { describe, expect, it } from 'vitest';
import { harness as mongodb } from '../support/mongodb-harness.ts';
import { stores } from '../support/stores.ts';
import { DAY, HOUR, holderAmong, PATIENTLY, POLICY, SCENARIO, scenario } from './scenario.ts';

it('twenty workers keep one rate together, and another takes over when one dies', SCENARIO, async ({ annotate }) => {
  const [rate, expired] = [500, 12_000];
  const place = await scenario(await mongodb.open());
  await place.keep('live', 1000);
  const workers = Array.from({ length: 20 }, () => place.worker({ policy: { ...POLICY, rate: `${rate}/s` } }));
  await holderAmong(place, workers);
  await place.observer.pause('items');
  await expect.poll(() => workers.every((worker) => worker.state() === 'paused'), PATIENTLY).toBe(true);
  await place.doom('expired', expired, -HOUR);

  const samples = [];
  const sample = async () => {
    const asked = performance.now();
    const left = await place.left();
    samples.push({ asked, left, heard: performance.now() });
    return left;
  };
  await sample();
  await place.observer.resume('items');
  await expect.poll(sample, PATIENTLY).toBeLessThan(expired * 0.7);
  const first = await holderAmong(place, workers);
  const killedAt = Date.now();
  first.child.kill('SIGKILL');
  const survivors = workers.filter((worker) => worker !== first);
  expect(await sample()).toBeGreaterThan(0);
  await expect.poll(sample, PATIENTLY).toBe(0);
  await place.expectPurged();

  // Any stretch of time may also hold one step, which is a second's worth, and that may run a quarter of a second late.
  const excess = samples.flatMap((from, index) =>
    samples.slice(index + 1).map((to) => from.left - to.left - (rate * (to.heard - from.asked)) / 1000),
  );
  expect(Math.max(...excess)).toBeLessThanOrEqual(rate * 1.25);

  const heir = await holderAmong(place, survivors);
  await annotate(`Taken over after ${Date.parse(heir.logs('lease').at(-1).time) - killedAt} ms`);
  await Promise.all(survivors.map((worker) => worker.stop()));
  expect(survivors.filter((worker) => worker.removed() > 0)).toEqual([heir]);
});

describe.each(stores)('on $name', (harness) => {
  const policy = { ...POLICY, rate: '200/s' };

  async function midPurge() {
    const place = await scenario(await harness.open());
    await place.keep('live', 200);
    const workers = [place.worker({ policy }), place.worker({ policy })];
    const holder = await holderAmong(place, workers);
    await place.doom('expired', 1500, -HOUR);
    await expect.poll(place.left, PATIENTLY).toBeLessThan(1400);
    return { place, holder, other: workers.find((worker) => worker !== holder) };
  }

  it('a killed worker leaves its purge to another', SCENARIO, async () => {
    const { place, holder, other } = await midPurge();
    holder.child.kill('SIGKILL');
    await place.expectPurged();
    await other.stop();
    expect(other.removed()).toBeGreaterThan(0);
  });

  it('a worker that wakes after its lease spares what was renewed while it was frozen', SCENARIO, async () => {
    const { place, holder, other } = await midPurge();
    // Frozen inside a transaction, it would keep SQLite's one write lock, and no program could write.
    const freeze = async () => {
      holder.child.kill('SIGCONT');
      await place.left();
      holder.child.kill('SIGSTOP');
      await place.renew('expired', 1500);
    };
    await expect.poll(() => freeze().then(() => true), PATIENTLY).toBe(true);
    await place.doom('later', 300, -HOUR);
    await place.expectPurged();
    expect(other.holds()).toBe(true);

    holder.child.kill('SIGCONT');
    await holderAmong(place, [holder, other]);
    await place.doom('last', 300, -HOUR);
    await place.expectPurged();
    await Promise.all([holder.stop(), other.stop()]);
  });

  it('an old worker in a rolling deploy deletes nothing by its shorter `keep`', SCENARIO, async () => {
    const place = await scenario(await harness.open());
    const keeping = (keep) => place.worker({ policy: { since: 'at', keep } });
    await place.doom('first', 50, -2 * HOUR);
    const old = keeping('1h');
    await place.expectPurged();

    const fresh = keeping('30d');
    await expect.poll(old.state, PATIENTLY).toBe('held');
    await place.keep('spared', 50, -2 * HOUR);
    const restarted = keeping('1h');
    await expect.poll(restarted.state, PATIENTLY).toBe('held');
    await place.doom('ancient', 50, -31 * DAY);
    await place.expectPurged();

    for (const worker of [old, restarted, fresh]) await worker.stop();
    expect([old, restarted, fresh].map((worker) => worker.removed())).toEqual([50, 0, 50]);
    await place.expectPurged();
  });
});
