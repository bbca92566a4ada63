import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { deleteApp, getApps, initializeApp } from 'firebase-admin/app';
import { getDatabase } from 'firebase-admin/database';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { rtdb } from '../../src/stores/rtdb/index.ts';
import { parseAddress } from '../../src/stores/rtdb/rtdb-address.ts';
import { HandshakeClock } from '../../src/stores/rtdb/rtdb-clock.ts';
import { RtdbConnection } from '../../src/stores/rtdb/rtdb-connection.ts';
import { atRequest, FUTURE, HOUR, PAST, setting } from './setting.ts';

const POLICIES = { codes: { expireAt: 'at', ttl: '5m' } };
afterEach(() => vi.useRealTimers());

describe("the database's clock", () => {
  it.each([24 * HOUR, -24 * HOUR])('decides on a host whose clock is %i ms behind it', async (offset) => {
    const { db, sweep, keys } = await setting(POLICIES, { clock: false });
    db.clockOffset = offset;
    db.set('codes', { old: { at: db.now() - HOUR }, live: { at: db.now() + HOUR } });
    await sweep();
    expect(keys('codes')).toEqual(['live']);
  });

  it('keeps the better of two handshakes, but follows a clock that has gone back', () => {
    vi.useFakeTimers({ toFake: ['Date', 'performance'] });
    const clock = new HandshakeClock();
    const hear = (time, took) =>
      clock.note({ time, elapsed: performance.now(), wall: Date.now() }, performance.now() - took);
    const readings = [
      [9000, 900],
      [9800, 10],
      [9500, 400],
      [5000, 400],
    ].map(([time, took]) => [hear(time, took), clock.now()].at(-1));
    expect(readings).toEqual([9000, 9800, 9800, 5000]);
    expect(clock.wantsHandshake()).toBe(false);
    vi.advanceTimersByTime(5000);
    expect([clock.wantsHandshake(), clock.wantsHandshake()]).toEqual([true, false]);
  });

  it("is never overtaken, also after the host's clock is set", async () => {
    const { db, store } = await setting(POLICIES, { clock: false });
    const start = db.now() - performance.now();
    db.now = () => Math.floor(start + performance.now());
    for (const jump of [0, 24 * HOUR, -48 * HOUR]) {
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + jump, shouldAdvanceTime: true, advanceTimeDelta: 1 });
      const now = await store.now();
      expect(now).toBeLessThanOrEqual(db.now());
      expect(now).toBeGreaterThan(db.now() - 60_000);
    }
    expect(db.traffic.writes).toBe(1);
  });
});

describe('a connection', () => {
  it('never sends a write that has failed', async () => {
    const { db, store, shelf } = await setting(POLICIES);
    const codes = store.table(shelf.policies[0]);
    atRequest(
      db,
      ({ kind }) => kind === 'write',
      () => 'disconnect',
    );
    await expect(codes.put([{ id: 'a', json: '1', time: undefined }])).rejects.toMatchObject({
      code: 'UNREACHABLE',
      transient: true,
    });
    await codes.put([{ id: 'b', json: '1', time: undefined }]);
    expect(Object.keys(db.get('codes'))).toEqual(['b']);
    expect(db.observers.size).toBe(1);
  });

  it("is its own, and closing it leaves the application's alone", async () => {
    const { db, store, client } = await setting(POLICIES);
    const apps = getApps().length;
    await store.now();
    await store.close();
    await expect(store.state.get('x')).rejects.toMatchObject({ code: 'CLOSED' });
    await expect.poll(() => [db.observers.size, getApps().length]).toEqual([0, apps]);
    await client.ref('mine').set(1);
    expect(db.get('mine')).toBe(1);
  });

  it('follows an instance to its emulator', async () => {
    const { server, url, store } = await setting(POLICIES);
    const app = initializeApp({ databaseURL: url }, 'emulated');
    const database = getDatabase(app);
    database.useEmulator('127.0.0.1', Number(new URL(server.url).port));
    const emulated = rtdb(database);
    await emulated.state.swap('key', undefined, 'text');
    await Promise.all([emulated.close(), deleteApp(app)]);
    expect(await store.state.get('key')).toBe('text');
  });

  it('goes through the proxy that the SDK goes through, for REST too', async () => {
    const { server } = await setting(POLICIES);
    const proxy = createServer().on('connect', (_request, client) => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(client, connect(Number(new URL(server.url).port), '127.0.0.1'), client, () => undefined);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    vi.stubEnv('HTTP_PROXY', `http://127.0.0.1:${proxy.address().port}`);
    // Only the proxy knows where this database is: its own address refuses connections.
    const address = new URL(server.url);
    address.hostname = '127.0.0.2';
    const app = initializeApp({ databaseURL: address.href }, 'proxied');
    const store = rtdb(getDatabase(app));
    onTestFinished(async () => {
      vi.unstubAllEnvs();
      await Promise.all([store.close(), deleteApp(app)]);
      proxy.close();
    });
    expect(await store.state.swap('key', undefined, 'text')).toBe(true);
  });

  it.each([false, true])('reads and expires nodes with the key hasOwnProperty; handler: %s', async (handled) => {
    const odd = (at) => ({ at, hasOwnProperty: { hasOwnProperty: 1, z: 2 }, list: [{ hasOwnProperty: 'x' }] });
    const data = { codes: { hasOwnProperty: odd(PAST), ['__proto__']: odd(PAST), old: odd(PAST), live: odd(FUTURE) } };
    const { shelf, db, keys, failures } = await setting({ codes: { expireAt: 'at', where: { z: null } } }, { data });
    const events = [];
    if (handled) shelf.onExpire('codes', (records) => void events.push(...records.map(({ data }) => data)));
    await shelf.start();
    await expect.poll(() => keys('codes')).toEqual(['live']);
    db.set('codes/hasOwnProperty', odd(PAST + 1));
    await expect.poll(() => keys('codes')).toEqual(['live']);
    await expect.poll(() => events).toEqual(handled ? [PAST, PAST, PAST, PAST + 1].map(odd) : []);
    expect([db.get('codes/live'), failures]).toEqual([odd(FUTURE), []]);
  });

  it('does not let the answer to a read undo a later change that comes in the same packet', async () => {
    const { db, server } = await setting(POLICIES, { data: { codes: { a: 1 } } });
    const connection = new RtdbConnection(new URL(server.url), {});
    onTestFinished(() => connection.close());
    const heard = [];
    const hear = (snapshot) => heard.push(snapshot.val());
    await (await connection.session()).listen('codes', (codes) => codes.orderByKey().startAt('a'), hear, vi.fn());
    // The server shares this thread, so the client reads nothing until the server has sent both.
    atRequest(
      db,
      ({ kind }) => kind === 'read',
      () => void setImmediate(() => db.set('codes/b', 2)),
    );
    expect((await connection.get('codes/b')).val()).toBe(null);
    db.set('codes/c', 3);
    await expect.poll(() => heard).toEqual([{ a: 1 }, { a: 1, b: 2 }, { a: 1, b: 2, c: 3 }]);
  });

  it('reads a watched entry from the database, as a process that wakes has not heard its listener yet', async () => {
    const { db, store } = await setting(POLICIES);
    await store.state.swap('live:a', undefined, 'before');
    await new Promise((heard, failed) => store.state.watch('live:', heard, failed));
    const [key] = Object.keys(db.get('_shelflife/state'));
    db.set(`_shelflife/state/${key}/text`, 'after');
    expect(await store.state.get('live:a')).toBe('after');
  });

  it('keeps every emoji of a long value', async () => {
    const { shelf, store } = await setting(POLICIES);
    const codes = store.table(shelf.policies[0]);
    for (const id of ['a', 'ab', 'hasOwnProperty', '-0', '00']) {
      const row = { id, json: JSON.stringify(`\\uD83D\ud800${'😀'.repeat(20_000)}`), time: undefined };
      await codes.put([row]);
      expect(await codes.get(id)).toEqual(row);
    }
    expect(await codes.page(undefined, 10)).toHaveLength(5);
  });

  it.each([undefined, {}, 'https://demo-x.firebaseio.com'])('is not made from %j', (given) => {
    expect(() => rtdb(given)).toThrow(/needs a Realtime Database instance/);
  });
});

describe('an address', () => {
  it.each([
    ['https://demo-x-default-rtdb.firebaseio.com/', 'https://demo-x-default-rtdb.firebaseio.com/'],
    [' https://Demo-X.europe-west1.firebasedatabase.app', 'https://demo-x.europe-west1.firebasedatabase.app/'],
    ['http://127.0.0.1:9000?ns=demo-x', 'http://127.0.0.1:9000/?ns=demo-x'],
  ])('is read: %s', (typed, read) => expect(parseAddress(typed).href).toBe(read));

  it.each([
    ['https://console.firebase.google.com/project/demo-x/database', /not the address/],
    [
      'https://demo-x.firebaseio.com.example.test/?ns=x&auth=secret',
      /^https:\/\/demo-x.firebaseio.com.example.test is not/,
    ],
    ['http://demo-x.firebaseio.com', /not the address/],
    ['http://127.0.0.1:9000', /not the address/],
    ['https://demo-x.firebaseio.com/sessions', /has the path \/sessions/],
  ])('is refused: %s', (typed, message) => expect(() => parseAddress(typed)).toThrow(message));
});
