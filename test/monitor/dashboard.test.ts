import express from 'express';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { dashboard } from '../../src/monitor/index.ts';
import { launchBrowser } from '../support/browser.js';
import { serve } from '../support/receivers.ts';
import { listening, SESSIONS, setting } from './setting.ts';

const MARKUP = '<img src=x onerror="document.title=1">';
const HOUR = 3_600_000;

let browser: Awaited<ReturnType<typeof launchBrowser>>;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

async function visit(url, options = {}) {
  const page = await browser.newPage({ locale: 'en-GB', timezoneId: 'Asia/Shanghai', ...options });
  onTestFinished(() => page.close());
  const faults = [];
  const origins = new Set();
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on('request', (request) => origins.add(new URL(request.url()).origin));
  await page.goto(url);
  const texts = (selector) => () => page.locator(selector).allTextContents();
  return { page, faults, origins, texts };
}

describe('the dashboard, in Chromium', () => {
  it('shows a healthy worker live, in local time, with nothing from elsewhere', async () => {
    const { open, add, clock } = await setting();
    await add(40, 30_000);
    await add(7, 2 * HOUR);
    const shelf = open();
    const { url } = await listening(shelf);
    await shelf.start();
    const { page, faults, origins, texts } = await visit(url);

    await expect.poll(texts('h1')).toEqual(['Data is expiring on time']);
    await expect.poll(texts('#forecast b')).toEqual(['40', '0', '0', '7', '0', '0', '0', '0']);
    expect(await page.textContent('.policy')).toContain('Records in sessions expire at their expiresAt.');
    expect(await page.textContent('#workers')).toContain(`pid ${process.pid}`);
    const wallClock = new Date(clock.now() + 8 * HOUR).toISOString().slice(11, 19).replace(/^0/, '');
    expect(await page.textContent('#clock')).toContain(`${wallClock} GMT+8`);

    clock.advance('30.025s');
    await expect.poll(texts('#figures dd')).toEqual(['40', '25 ms', '0', 'none']);
    expect(await page.textContent('#lateness .readout')).toBe('25 ms average25 ms worst');
    expect(faults).toEqual([]);
    expect([...origins]).toEqual([new URL(url).origin]);
  });

  it('gives the cause and fix of each trouble, keeps names as text, and fits a phone', async () => {
    const { open, add, db } = await setting();
    const long = 'long'.repeat(40);
    await add(200, -HOUR, MARKUP);
    await db.put('验证码', { a: { expiresAt: 'soon' } });
    const policy = SESSIONS.sessions;
    const shelf = open({ policies: { sessions: policy, [MARKUP]: policy, 验证码: policy, [long]: policy } });
    const { url } = await listening(shelf);
    await shelf.start();
    const { page, faults, texts } = await visit(url, { viewport: { width: 320, height: 640 } });

    await expect.poll(texts('.policy .badge')).toEqual(['Held', 'Cannot expire', 'Failed', 'On time']);
    expect(await texts('.policy h3')()).toEqual([MARKUP, '验证码', long, 'sessions']);
    expect(await page.title()).toBe('3 policies need attention · shelflife');
    expect(await texts('.policy .fix')()).toHaveLength(3);
    await expect.poll(texts('.finding h3')).toContain('验证码');
    expect(await page.locator('.finding .fix').count()).toBe(await page.locator('.finding').count());
    expect(await page.locator('main img').count()).toBe(0);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(320);
    expect(faults).toEqual([]);
  });

  it('works by keyboard: theme, choice of policy and chart values', async () => {
    const { open, add } = await setting();
    await add(2, 30_000);
    await add(5, 30_000, 'codes');
    const { url } = await listening(open({ policies: { ...SESSIONS, codes: SESSIONS.sessions } }));
    const { page, texts } = await visit(url, { colorScheme: 'dark' });
    const background = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    await expect.poll(texts('h1')).toEqual(['No worker is running']);
    await expect.poll(texts('#forecast-total b')).toEqual(['7']);
    expect(await background()).toBe('rgb(15, 20, 19)');

    for (const key of ['Tab', 'Enter', 'Tab', 'ArrowDown']) await page.keyboard.press(key);
    expect(await background()).toBe('rgb(246, 246, 242)');
    await expect.poll(texts('#forecast-total b')).toEqual(['2']);

    await expect.poll(texts('#removals .readout')).toEqual(['0 records']);
    expect(await page.evaluate('document.activeElement.id')).toBe('choice');
    for (const key of ['Tab', 'ArrowLeft']) await page.keyboard.press(key);
    await expect.poll(() => page.textContent('#removals .readout')).toMatch(/^0 records\d+:\d\d:\d\d GMT\+8$/);

    await page.reload();
    expect(await background()).toBe('rgb(246, 246, 242)');
  });

  it('charts what another worker removes', async () => {
    const { open, add, clock } = await setting();
    await add(60, 1000);
    await open().start();
    const watcher = open();
    // The chart counts from the first total that it sees.
    await expect.poll(async () => (await watcher.status()).policies[0].removed).toBe(0);
    const { texts } = await visit((await listening(watcher)).url);
    await expect.poll(texts('.policy .badge')).toEqual(['On time']);
    clock.advance('1.5s');
    await expect.poll(async () => (await texts('#figures dd')())[1]).toBe('500 ms');
  });

  it.each(['/admin/expiry', '/admin/expiry/'])('asks for its token, mounted in Express at %s', async (path) => {
    const shelf = (await setting()).open();
    const origin = await serve(express().use('/admin/expiry', dashboard(shelf, { token: 'open sesame+' }).node));
    const { page, texts } = await visit(origin + path);
    expect(await page.textContent('h1')).toBe('This page needs its token');
    await page.getByLabel('Token').fill('open sesame+');
    await page.keyboard.press('Enter');
    await page.waitForSelector('.policy');
    expect(await texts('.policy h3')()).toEqual(['sessions']);
    expect(page.url()).toBe(origin + path);
  });

  it('says so when the database or the server goes away', async () => {
    const shelf = (await setting()).open();
    const listener = await listening(shelf);
    const { texts } = await visit(listener.url);
    await expect.poll(texts('.policy h3')).toEqual(['sessions']);
    await shelf.close();
    await expect.poll(texts('h1')).toEqual(['The database cannot be read']);
    await listener.close();
    await expect.poll(texts('h1')).toEqual(['No answer from shelflife']);
  });
});
