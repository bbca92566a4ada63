import express from 'express';
import { Hono } from 'hono';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { parseAddress } from '../../src/monitor/address.ts';
import { dashboard, listen } from '../../src/monitor/index.ts';
import { serve } from '../support/receivers.ts';
import { get, listening, setting } from './setting.ts';

const TOKEN = 'correct+horse/battery=';
const open = async () => (await setting()).open();
const statusOf = async (...args) => (await get(...args)).status;

afterEach(() => vi.unstubAllEnvs());

describe('addresses', () => {
  it.each([
    ['9464', '127.0.0.1', 9464],
    [':9464', '127.0.0.1', 9464],
    [' localhost:80 ', 'localhost', 80],
    ['0.0.0.0:0', '0.0.0.0', 0],
    ['[::1]:9464', '::1', 9464],
  ])('reads %j', (text, host, port) => expect(parseAddress(text)).toEqual({ host, port }));

  it.each(['', 'localhost', '::1:80', '65536', '-1', '80.5', 'http://localhost:80'])('refuses %j', (text) => {
    expect(() => parseAddress(text)).toThrow('is not an address to listen on');
  });

  it('says in one line that a port is in use', async () => {
    const shelf = await open();
    const { port } = new URL((await listening(shelf)).url);
    await expect(listen(shelf, { address: port })).rejects.toMatchObject({
      code: 'USAGE',
      message: `Cannot listen on ${port}: the port is in use.`,
    });
  });
});

describe('on loopback', () => {
  it('answers only to its own names', async () => {
    const { url } = await listening(await open());
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/$/);
    for (const path of ['', '_/status.json', 'metrics', 'healthz']) {
      for (const host of ['localhost:1', '127.0.0.1', '[::1]:80'])
        expect(await statusOf(url + path, { host })).toBe(200);
      for (const host of ['example.com', '127.0.0.1.example.com', 'localhost.example.com']) {
        expect(await statusOf(url + path, { host })).toBe(403);
      }
    }
  });

  it('is read-only, and serves no other files', async () => {
    const { url } = await listening(await open());
    expect(await statusOf(url, {}, 'POST')).toBe(405);
    for (const path of ['other', '_/', '_/nothing.js', '_/..%2Ffiles.ts']) expect(await statusOf(url + path)).toBe(404);
  });

  it("leaves the program's own Request and Response alone", async () => {
    const before = [Request, Response];
    await listening(await open());
    expect([Request, Response]).toEqual(before);
  });
});

describe('a token', () => {
  it('is made up beyond loopback, where the page needs it and probes do not', async () => {
    const { port, search } = new URL((await listening(await open(), { address: '0.0.0.0:0' })).url);
    const url = `http://127.0.0.1:${port}/`;
    expect(search).toMatch(/^\?token=[\w-]{32}$/);
    expect(await statusOf(url)).toBe(401);
    expect(await statusOf(`${url}_/status.json`)).toBe(401);
    expect(await statusOf(url + search)).toBe(303);
    expect(await statusOf(`${url}healthz`, { host: 'worker-1' })).toBe(200);
    expect(await statusOf(`${url}metrics`, { host: 'worker-1' })).toBe(200);
  });

  it('comes from SHELFLIFE_TOKEN, and is then never given out', async () => {
    vi.stubEnv('SHELFLIFE_TOKEN', TOKEN);
    const { url } = await listening(await open());
    const data = `${url}_/status.json`;
    expect(url).not.toContain('token');
    expect(await statusOf(data, { authorization: `Bearer ${TOKEN}`, host: 'proxy.example.com' })).toBe(200);
    expect(await statusOf(data, { authorization: 'Bearer wrong' })).toBe(401);
    expect(await statusOf(`${url}?token=wrong`)).toBe(401);

    const [cookie] = (await get(`${url}?token=${TOKEN}`)).headers['set-cookie'];
    expect(cookie).toContain('HttpOnly');
    expect(cookie).not.toContain('horse');
    expect(await statusOf(data, { cookie: cookie.split(';')[0] })).toBe(200);
  });

  it('must not be short, or under a misspelt name', async () => {
    await expect(listen(await open(), { address: '0', token: 'abc' })).rejects.toThrow('at least 8 characters');
    await expect(listen(await open(), { address: '0', tokens: 'long enough' })).rejects.toThrow(
      'Unknown option "tokens"',
    );
  });
});

describe('/healthz', () => {
  it('stays 200 for a held policy', async () => {
    const { open, add } = await setting();
    const health = async () => {
      const { status, body } = await get(`${(await listening(open())).url}healthz`);
      return [status, JSON.parse(body).status];
    };
    expect(await health()).toEqual([200, 'ok']);
    await add(200, -1000);
    expect(await health()).toEqual([200, 'attention']);
  });

  it('is 503 when the database cannot be read', async () => {
    const shelf = await open();
    const { url } = await listening(shelf);
    await shelf.close();
    expect(await get(`${url}healthz`)).toMatchObject({ status: 503, body: '{"status":"unreachable"}' });
  });
});

describe("mounted in the user's server", () => {
  it('has to be told who may see it', async () => {
    const shelf = await open();
    for (const access of [undefined, {}, { token: undefined }, { token: '' }]) {
      expect(() => dashboard(shelf, access)).toThrow('needs a token');
    }
  });

  it('asks `authorize` before the page and its data', async () => {
    const page = dashboard(await open(), { authorize: async (request) => request.headers.has('x-admin') });
    const app = new Hono().all('/a/b/*', (c) => page.fetch(c.req.raw));
    for (const path of ['/a/b', '/a/b/', '/a/b/_/status.json', '/a/b/_/forecast.json', '/a/b/_/doctor.json']) {
      expect((await app.request(path)).status).toBe(403);
      expect((await app.request(path, { headers: { 'x-admin': '1' } })).status).toBe(200);
    }
  });

  it('gives no contents or ids of records', async () => {
    const { open, add, db } = await setting();
    await add(3, -1000);
    await db.put('sessions', { 'private-id-stuck': { expiresAt: 'private-contents' } });
    const shelf = open();
    const origin = await serve(express().use('/x', dashboard(shelf, { authorize: () => true }).node));
    await shelf.start();
    await expect
      .poll(async () => JSON.parse((await get(`${origin}/x/_/status.json`)).body).policies[0].stuck)
      .toHaveLength(1);
    for (const view of ['status', 'forecast', 'doctor']) {
      const { status, body } = await get(`${origin}/x/_/${view}.json`);
      expect(status).toBe(200);
      expect(body).not.toContain('private');
    }
  });
});
