import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, it, onTestFinished } from 'vitest';
import { RunningCourier } from '../../src/engine/outbox/courier.ts';
import { arena, DAY } from '../support/shelves.ts';
import { harness } from '../support/sqlite-harness.ts';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

it('keeps no courier of an earlier sweep', async () => {
  const db = await arena(harness);
  await db.seed('codes', { live: { at: db.at(DAY) } });
  const couriers = [];
  const { stop } = RunningCourier.prototype;
  onTestFinished(() => {
    RunningCourier.prototype.stop = stop;
  });
  RunningCourier.prototype.stop = function () {
    couriers.push(new WeakRef(this));
    return stop.call(this);
  };
  const shelf = db.shelf({ codes: { expireAt: 'at' } });
  shelf.onExpire('codes', () => {});
  for (let n = 0; n < 10; n++) await shelf.sweep();
  expect(couriers).toHaveLength(10);
  const kept = () => {
    collectGarbage();
    return couriers.filter((courier) => courier.deref()).length;
  };
  await expect.poll(kept).toBeLessThanOrEqual(2);
});
