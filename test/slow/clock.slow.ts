import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, it, onTestFinished } from 'vitest';
import { harness } from '../support/mongodb-harness.ts';
import { DAY, HOUR, PATIENTLY, SCENARIO, scenario } from './scenario.ts';

/** In BSON, a date by the name under which a server gives its time. */
const LOCAL_TIME = Buffer.from('\x09localTime\0', 'latin1');

/** A way to a real server, on which the server's clock is off by `offset`. */
async function withShiftedClock(url) {
  const { port, pathname } = new URL(url);
  const shifted = { offset: 0, url: '' };
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({ port: Number(port), host: '127.0.0.1', noDelay: true });
    client.pipe(server);
    server.on('data', (reply) => {
      const at = reply.indexOf(LOCAL_TIME) + LOCAL_TIME.length;
      if (at >= LOCAL_TIME.length) reply.writeBigInt64LE(reply.readBigInt64LE(at) + BigInt(shifted.offset), at);
      client.write(reply);
    });
    client.on('error', () => undefined).on('close', () => server.destroy());
    server.on('error', () => undefined).on('close', () => client.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  shifted.url = `mongodb://127.0.0.1:${proxy.address().port}${pathname}?directConnection=true`;
  return shifted;
}

it("a host's clock that jumps a day ahead, and then a day behind, changes nothing", SCENARIO, async () => {
  const offsets = [DAY, -DAY, 0];
  const place = await scenario(await harness.open());
  await place.keep('live', 500, HOUR);
  const NODE_OPTIONS = `--import=${new URL('jumping-host.js', import.meta.url)}`;
  const worker = place.worker({ env: { NODE_OPTIONS, CLOCK_OFFSETS: JSON.stringify(offsets) } });
  await expect.poll(worker.holds, PATIENTLY).toBe(true);

  for (const offset of offsets) {
    await place.doom(`due${offset}`, 300, (n) => n * 10);
    worker.child.kill('SIGUSR2');
    await expect.poll(() => worker.logs('jumped').at(-1)?.offset, PATIENTLY).toBe(offset);
    await place.expectPurged();
  }
  await worker.stop();
  expect(worker.removed()).toBe(900);
});

it("the database's clock decides, also when it jumps ahead and back", SCENARIO, async () => {
  const db = await harness.open();
  const clock = await withShiftedClock(db.url);
  const place = await scenario({ ...db, url: clock.url });
  await place.keep('live', 500, 2 * DAY);
  const workers = [place.worker(), place.worker()];
  await place.doom('before', 300, -HOUR);
  await place.expectPurged();

  await place.doom('overtaken', 300, HOUR);
  clock.offset = DAY;
  await place.expectPurged();

  // A worker trusts a reading of the clock for a fifth of a second, so this waits for a heartbeat from after the jump.
  clock.offset = -DAY;
  const entries = async () => [...(await db.store.state.list('live:worker:')).values()].map((text) => JSON.parse(text));
  await expect
    .poll(async () => (await entries()).some(({ data }) => data.seenAt < Date.now() - HOUR), PATIENTLY)
    .toBe(true);
  await place.keep('not-yet', 300, -HOUR);
  await place.doom('after', 300, (n) => -DAY + n * 20);
  await place.expectPurged();
  await Promise.all(workers.map((worker) => worker.stop()));
});
