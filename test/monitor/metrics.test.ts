import { readFileSync } from 'node:fs';
import { Registry } from 'prom-client';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { shelflife } from '../../src/index.ts';
import { addMetrics, dashboard } from '../../src/monitor/index.ts';
import { sqlite } from '../../src/stores/sqlite/index.ts';
import { openFirestoreFixture } from '../support/firestore-harness.ts';
import { SESSIONS, setting } from './setting.ts';

function scraper(shelf) {
  const registry = new Registry();
  const remove = addMetrics(shelf, { registry });
  const scrape = async () => {
    const samples = (await registry.metrics()).matchAll(/^shelflife_(.+) (\S+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  };
  return { registry, remove, scrape };
}

afterEach(() => vi.useRealTimers());

describe('metrics', () => {
  it('count removals and their lateness, from zero', async () => {
    const { open, add, clock } = await setting();
    await add(3, -2000);
    await add(1, 3_600_000);
    const shelf = open();
    const { scrape } = scraper(shelf);
    expect(await scrape()).toMatchObject({
      'removed_records_total{policy="sessions"}': 0,
      'failures_total{policy="sessions"}': 0,
      'backlog_records{policy="sessions"}': 3,
      database_up: 1,
      workers: 0,
    });
    await shelf.start();
    await expect.poll(scrape).toMatchObject({
      'removed_records_total{policy="sessions"}': 3,
      'lateness_seconds_bucket{le="1",policy="sessions"}': 0,
      'lateness_seconds_bucket{le="2.5",policy="sessions"}': 3,
      'backlog_records{policy="sessions"}': 0,
      'oldest_overdue_seconds{policy="sessions"}': 0,
      'last_success_timestamp_seconds{policy="sessions"}': clock.now() / 1000,
      'state{policy="sessions",state="active"}': 1,
      workers: 1,
    });
  });

  it('show a held policy, a failing one, an outbox and records that cannot expire', async () => {
    const { open, add, db } = await setting();
    await add(200, -1000);
    db.client.exec('CREATE INDEX by_deadline ON sessions (expiresAt)');
    await add(2, -1000, 'orders');
    await db.put('codes', { a: { expiresAt: 'soon' } });
    const policy = SESSIONS.sessions;
    const shelf = open({ policies: { sessions: policy, codes: policy, orders: policy, 'no "table"': policy } });
    shelf.onExpire('orders', () => Promise.reject(new Error('Not now.')));
    const { scrape } = scraper(shelf);
    await shelf.start();
    await expect.poll(scrape).toMatchObject({
      'held{policy="sessions"}': 1,
      'oldest_overdue_seconds{policy="sessions"}': 1,
      'held{policy="codes"}': 0,
      'stuck_records{policy="codes"}': 1,
      'outbox_records{policy="orders"}': 2,
      'state{policy="no \\"table\\"",state="failed"}': 1,
    });
    expect((await scrape())['failures_total{policy="no \\"table\\""}']).toBeGreaterThan(0);
  });

  it('give no reassuring zero when the database cannot be read', async () => {
    const shelf = (await setting()).open();
    await shelf.close();
    const samples = await scraper(shelf).scrape();
    expect(samples.database_up).toBe(0);
    expect(Object.keys(samples).filter((name) => /^(backlog|oldest|held|workers)/.test(name))).toEqual([]);
  });

  it.each([
    [false, 240],
    [true, 4],
  ])('with billed %s, ask %i times in an hour of two scrapers', async (billed, times) => {
    const { open, path } = await setting();
    const store = sqlite(path);
    Object.defineProperty(store, 'tuning', { value: { ...store.tuning, billed } });
    const shelf = open({ store });
    const status = vi.spyOn(shelf, 'status');
    const scrapers = [scraper(shelf), scraper(shelf)];
    vi.useFakeTimers({ toFake: ['performance'] });
    for (let turn = 0; turn < 240; turn++) {
      await Promise.all(scrapers.map(({ scrape }) => scrape()));
      vi.advanceTimersByTime(15_000);
    }
    expect(status).toHaveBeenCalledTimes(times);
  });

  it("cost, with an open dashboard and five policies, under an eighth of Firestore's free reads in a day", async () => {
    const db = await openFirestoreFixture();
    onTestFinished(() => db.close());
    const names = ['a', 'b', 'c', 'd', 'e'];
    const live = Array.from({ length: 50 }, (_, id) => [id, { expiresAt: new Date(Date.now() + 86_400_000) }]);
    for (const name of names) await db.put(name, Object.fromEntries(live));
    const shelf = shelflife({
      store: db.store,
      policies: Object.fromEntries(names.map((name) => [name, SESSIONS.sessions])),
    });
    await shelf.sweep();
    const { scrape } = scraper(shelf);
    const page = dashboard(shelf, { authorize: () => true });
    const view = (name) => page.fetch(new Request(`http://localhost/_/${name}.json`));
    const readsOf = async (work) => {
      const before = db.store.usage().reads;
      await work();
      return db.store.usage().reads - before;
    };

    const doctor = await readsOf(() => view('doctor'));
    vi.useFakeTimers({ toFake: ['performance', 'Date'] });
    const hour = await readsOf(async () => {
      for (let minute = 0; minute < 60; minute++) {
        await Promise.all([scrape(), view('status'), view('forecast'), view('doctor')]);
        vi.advanceTimersByTime(60_000);
      }
    });
    expect(hour).toBeGreaterThan(0);
    expect(doctor + 24 * hour).toBeLessThan(50_000 / 8);
  });

  it('leave a held policy its process warning', async () => {
    const { add, path } = await setting();
    await add(200, -1000);
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => undefined);
    const shelf = shelflife({ store: sqlite(path), policies: SESSIONS });
    onTestFinished(() => shelf.close().finally(() => warn.mockRestore()));
    scraper(shelf);
    dashboard(shelf, { authorize: () => true });
    await shelf.start();
    await expect.poll(() => warn.mock.calls.join()).toContain('would remove 200 records');
  });

  it('follow new policies, share a registry by prefix, and can be taken out', async () => {
    const { open, add } = await setting();
    await add(1, 60_000, 'codes');
    const shelf = open();
    const { registry, remove, scrape } = scraper(shelf);
    await scrape();
    await shelf.update({ codes: SESSIONS.sessions }, { replace: true });
    const held = Object.keys(await scrape()).filter((name) => name.startsWith('held'));
    expect(held).toEqual(['held{policy="codes"}']);

    expect(() => addMetrics(open(), { registry })).toThrow('already has metrics');
    addMetrics(open(), { registry, prefix: 'other_' });
    remove();
    expect(await scrape()).toEqual({});
    expect(await registry.metrics()).toContain('other_database_up 1');
  });

  it('are all documented, and are all that the shipped rules name', async () => {
    const { registry } = scraper((await setting()).open());
    const names = registry.getMetricsAsArray().map(({ name }) => name);
    const manual = readFileSync('docs/monitoring.md', 'utf8');
    for (const name of names) expect(manual).toContain(`\`${name.replace('shelflife_', '')}\``);

    const { rules } = parse(readFileSync('deploy/prometheus-alerts.yaml', 'utf8')).groups[0];
    const used = rules.flatMap(({ expr }) => expr.match(/shelflife_\w+/g));
    expect(names).toEqual(expect.arrayContaining(used));
  });
});
