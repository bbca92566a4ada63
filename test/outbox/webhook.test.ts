import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { expect, it, onTestFinished } from 'vitest';
import { inTime } from '../../src/engine/outbox/receiver.ts';
import { shelflife } from '../../src/index.ts';
import { manualClock } from '../../src/testing/index.ts';
import { harness as mongodb } from '../support/mongodb-harness.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';
import { collect, depthOf, EMPTY, idsOf } from './setting.ts';

const secret = `whsec_${Buffer.from('a secret that is for tests only!').toString('base64')}`;

/** A receiver that verifies each request. `answer(records)` gives the status. */
async function receiver(answer = (_records) => 200) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const payload = new Webhook(secret).verify(await text(request), request.headers);
    const status = answer(payload.data.records);
    requests.push({ url: request.url, headers: request.headers, payload, status });
    response.writeHead(status, { location: '/elsewhere' }).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const accepted = () => requests.filter(({ status }) => status < 300).flatMap(({ payload }) => payload.data.records);
  return { server, requests, accepted, host: `127.0.0.1:${server.address().port}` };
}

async function withHook(url, count = 1, { harness = sqlite } = {}) {
  const db = await arena(harness);
  await db.seed('codes', { ...many(count, 'r', (n) => ({ at: db.at(-DAY), n })), live: { at: db.at(DAY) } });
  const clock = manualClock(Date.now() + 3_600_000);
  return { db, clock, shelf: db.shelf({ codes: { expireAt: 'at', webhook: { url, secret } } }, { clock }) };
}

it('posts signed batches of plain JSON, with the login of the address', async () => {
  const { host, requests, accepted } = await receiver();
  const { shelf, db } = await withHook(`http://user:p%40ss@${host}/hook`, 150, { harness: mongodb });
  expect((await shelf.sweep({ approve: true })).ok).toBe(true);
  expect(requests.map(({ payload }) => payload.data.records.length)).toEqual([100, 50]);
  expect(requests[0]).toMatchObject({
    headers: { authorization: `Basic ${btoa('user:p@ss')}` },
    payload: { type: 'records.expired', data: { policy: 'codes' } },
  });
  const record = accepted().find(({ id }) => id === 'r7');
  expect(record.data).toEqual({ _id: 'r7', n: 7, at: { $date: record.deadline } });
  expect(await db.ids('codes')).toEqual(['live']);
});

it('follows no redirect, and keeps the path out of its error', async () => {
  const { host, requests } = await receiver(() => 307);
  const { shelf } = await withHook(`http://${host}/hook/t0ken`);
  const [{ error }] = (await shelf.sweep()).policies;
  expect(error.message).toBe(`The webhook of "codes" at http://${host} answered 307.`);
  expect(new Set(requests.map(({ url }) => url))).toEqual(new Set(['/hook/t0ken']));
  expect(await depthOf(shelf)).toEqual({ waiting: 1, parked: 0 });
});

it('waits out an outage under one message id, parks nothing, and holds up no handler', async () => {
  let status = 503;
  const { host, requests, accepted } = await receiver(() => status);
  const { shelf, clock } = await withHook(`http://${host}/`, 3);
  const events = collect(shelf, 'codes');
  await shelf.start();
  const later = (read) => () => {
    clock.advance(1);
    return read();
  };
  await expect.poll(later(() => requests.length)).toBeGreaterThan(10);
  expect([events.length, (await depthOf(shelf)).parked]).toEqual([3, 0]);
  status = 204;
  await expect.poll(later(() => depthOf(shelf))).toEqual(EMPTY);
  expect([events.length, accepted().length]).toEqual([3, 3]);
  expect(new Set(requests.map(({ headers }) => headers['webhook-id'])).size).toBe(1);
});

it('delivers the others when the receiver rejects one record', async () => {
  const { host, accepted } = await receiver((records) => (records.some(({ id }) => id === 'r1') ? 422 : 200));
  const { shelf } = await withHook(`http://${host}/`, 4);
  await shelf.sweep();
  expect((await shelf.sweep()).policies[0].error.hint).toMatch(/shelflife retry codes/);
  expect([idsOf(accepted()), await depthOf(shelf)]).toEqual([['r0', 'r2', 'r3'], { waiting: 0, parked: 1 }]);
});

it('says so when nothing listens', async () => {
  const { host, server } = await receiver();
  await once(server.close(), 'close');
  const { shelf } = await withHook(`http://${host}/`);
  expect((await shelf.sweep()).policies[0].error.message).toMatch(/cannot be reached: ECONNREFUSED/);
});

it('gives up on a request that is not answered in time, and aborts it', async () => {
  let aborted: AbortSignal | undefined;
  const silent = inTime(1, new AbortController().signal, (late) => {
    aborted = late;
    return new Promise(() => undefined);
  });
  await expect(silent).rejects.toThrow(/no answer/);
  expect(aborted.aborted).toBe(true);
});

const loading = (key) => () =>
  shelflife({ policies: { codes: { expireAt: 'at', webhook: { url: 'http://127.0.0.1/', secret: key } } } });

it.each(['not base64!', 'whsec_', 'whsec_c2VjcmV0cw', 'whsec_c2VjcmV0cx==', 'whsec_c2V-cmV_', 'whsec_c2Vj cmV0'])(
  'refuses the secret %j as the config is loaded, and does not repeat it',
  (key) => {
    expect(() => new Webhook(key)).toThrow();
    expect(loading(key)).toThrow(/^policies.codes.webhook.secret(?!.*(base64!|c2V))/);
  },
);

it.each([secret, `${secret}\n`, 'c2VjcmV0cw=='])('takes the secret %j, as the signing library does', (key) => {
  expect(() => new Webhook(key)).not.toThrow();
  expect(loading(key)).not.toThrow();
});
