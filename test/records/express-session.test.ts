import { once } from 'node:events';
import { promisify } from 'node:util';
import express from 'express';
import session from 'express-session';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sessionStore } from '../../src/integrations/express-session/index.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';
import { stores } from '../support/stores.ts';
import { openRecords } from './support.ts';

/** A real server, and a browser that keeps its cookie for ever. */
async function serve(records, cookie = {}) {
  const app = express();
  app.use(session({ store: sessionStore(records), secret: 'test', resave: false, saveUninitialized: false, cookie }));
  app.get('/login', (request, response) => {
    Object.assign(request.session, { user: 'u1', since: new Date() });
    response.send('in');
  });
  app.get('/me', (request, response) => response.send(request.session.user ?? 'nobody'));
  app.get('/save', (request, response) => request.session.save(() => response.send('saved')));
  app.get('/logout', (request, response) => request.session.destroy(() => response.send('out')));
  app.use((error, _request, response, _next) => response.status(500).send(error.code));
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const headers = {};
  return async (path) => {
    const response = await fetch(`http://127.0.0.1:${server.address().port}${path}`, { headers });
    for (const given of response.headers.getSetCookie()) [headers.cookie] = given.split(';');
    return response.text();
  };
}

describe.each(stores)('sessions on $name', (harness) => {
  test('slide with each request, end after maxAge with no worker, and end at logout', async () => {
    const { records, clock, stored } = await openRecords(harness);
    const visit = await serve(records, { maxAge: 1_800_000 });
    await visit('/login');
    for (let request = 0; request < 3; request++) {
      clock.advance('29m');
      expect(await visit('/me')).toBe('u1');
    }
    clock.advance('30m');
    expect(await visit('/me')).toBe('nobody');
    await visit('/login');
    expect([await stored(), await visit('/logout'), await stored(), await visit('/me')]).toEqual([
      2,
      'out',
      1,
      'nobody',
    ]);
  });
});

test.each([
  [{ ttl: '2h' }, 2],
  [{ ttl: undefined }, 24],
])('a cookie with no lifetime under %j gives a session %i hours', async (policy, hours) => {
  const { records } = await openRecords(sqlite, policy);
  await (await serve(records))('/login');
  expect(await records.ttl((await records.page()).entries[0].id)).toBe(hours * 3_600_000);
});

test('saving a session that has slid past the expiry in its stored cookie does not end it', async () => {
  const { records } = await openRecords(sqlite);
  const visit = await serve(records, { maxAge: 1_800_000 });
  await visit('/login');
  const [{ id, value }] = (await records.page()).entries;
  await records.set(id, { ...value, cookie: { ...value.cookie, expires: '2020-01-01T00:00:00Z' } });
  expect([await visit('/save'), await visit('/me')]).toEqual(['saved', 'u1']);
});

test('a failure of the store reaches the error handler, and is not taken for a logout', async () => {
  const { records, fixture } = await openRecords(sqlite);
  const visit = await serve(records);
  await visit('/login');
  await fixture.store.close();
  expect(await visit('/me')).toBe('CLOSED');
});

test('all, length and clear see only live sessions, and touch revives none', async () => {
  const { records, clock } = await openRecords(sqlite);
  const store = sessionStore(records);
  const call = (method, ...args) => promisify(store[method]).apply(store, args);
  const lasting = (originalMaxAge) => ({ cookie: { originalMaxAge } });
  await call('set', 'short', lasting(1000));
  await call('set', 'long', lasting(5000));
  clock.advance('1s');
  await call('touch', 'short', lasting(1000));
  expect([await call('all'), await call('length')]).toEqual([{ long: lasting(5000) }, 1]);
  await call('clear');
  expect(await call('get', 'long')).toBeNull();
});
