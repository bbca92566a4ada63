import { ObjectId, UUID } from 'mongodb';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { looksThousandfold } from '../../src/doctor/checks/lifetimes.ts';
import { shelflife } from '../../src/index.ts';
import { admin, startWithAuth, withDatabase } from '../support/mongod.js';
import { openFixture } from '../support/mongodb-harness.ts';
import { ago, ahead, DAY, descriptions, findings, HOUR, MINUTE, open, times } from './support.ts';

async function withLogs(records, index = undefined, source = 'mongodb') {
  const db = await open(source);
  const logs = await db.client.createCollection('logs');
  if (records.length > 0) await logs.insertMany(records);
  if (index) await logs.createIndex(...index);
  const ttls = async () => (await logs.indexes()).filter((one) => one.expireAfterSeconds !== undefined);
  return { ...db, logs, ttls, lifetimes: async () => (await ttls()).map((one) => one.expireAfterSeconds) };
}
const ttl = (field, expireAfterSeconds, more = {}) => [{ [field]: 1 }, { expireAfterSeconds, ...more }];
const keeping = (keep, more = {}) => ({ logs: { since: 'at', keep, native: true, ...more } });

describe('TTL indexes, with no config', () => {
  const fresh = (make) => times(4, make);
  const idAt = (date) => ObjectId.createFromTime(Math.floor(date / 1000));

  it.each([
    ['a deadline', () => fresh(() => ({ expireAt: ahead(DAY) })), ttl('expireAt', 0)],
    ['a start', () => fresh(() => ({ createdAt: new Date() })), ttl('createdAt', 30 * 86_400)],
    ['a start inside an object', () => fresh(() => ({ meta: { at: new Date() } })), ttl('meta.at', 3600)],
    [
      'a filter',
      () => [{ at: ago(9 * DAY), level: 'info' }],
      ttl('at', 60, { partialFilterExpression: { level: 'debug' } }),
    ],
    [
      'a filter with $or',
      () => [{ at: ago(9 * DAY) }],
      ttl('at', 60, { partialFilterExpression: { $or: [{ a: 1 }, { b: 1 }] } }),
    ],
    ['an import', () => fresh(() => ({ createdAt: ago(HOUR) })), ttl('createdAt', 86_400)],
    ['an empty collection', () => [], ttl('expireAt', 0)],
  ])('finds nothing wrong with %s', async (_, records, index) => {
    expect(await findings((await withLogs(records(), index)).shelf())).toEqual([]);
  });

  it.each([
    ['no-field', 'error', () => fresh(() => ({ expireAt: ago(DAY) })), ttl('expiredAt', 0)],
    ['no-field', 'info', () => fresh(() => ({ createdAt: ago(DAY) })), ttl('deletedAt', 60)],
    ['wrong-type', 'error', () => fresh(() => ({ expireAt: Date.now() })), ttl('expireAt', 0)],
    ['missing-field', 'warning', () => [{ expireAt: ahead(DAY) }, { expiresAt: ahead(DAY) }], ttl('expireAt', 0)],
    ['missing-field', 'warning', () => [{ createdAt: new Date() }, {}], ttl('createdAt', 3600)],
    ['wrong-unit', 'error', () => [{ expireAt: new Date(Date.now() * 1000) }], ttl('expireAt', 0)],
    ['lifetime-unit', 'warning', () => [], ttl('at', 60_000)],
    ['absurd-lifetime', 'warning', () => [], ttl('at', 1_800_000_123)],
    ['absurd-lifetime', 'warning', () => [], ttl('createdAt', 0)],
    [
      'zone-shift',
      'warning',
      () => fresh((n) => ({ _id: idAt(ago(n * HOUR)), createdAt: ago((n + 5) * HOUR) })),
      ttl('createdAt', 86_400),
    ],
    ['ttl-behind', 'warning', () => fresh(() => ({ expireAt: ago(DAY) })), ttl('expireAt', 0)],
    ['hidden-ttl', 'warning', () => fresh(() => ({ expireAt: ahead(DAY) })), ttl('expireAt', 0, { hidden: true })],
  ])('reports %s as %s (%#)', async (code, severity, records, index) => {
    expect(await findings((await withLogs(records(), index)).shelf())).toMatchObject([
      { code, severity, collection: 'logs' },
    ]);
  });

  it('case 9: warns that an old story takes the whole user', async () => {
    const db = await withLogs(
      [{ _id: 'ann', stories: [{ at: ago(DAY) }, { at: new Date() }] }],
      ttl('stories.at', 86_400),
    );
    const [found] = await findings(db.shelf(), 'ttl-in-array');
    expect(found).toMatchObject({
      severity: 'warning',
      ids: ['ann'],
      message: expect.stringContaining('whole record'),
    });
  });

  it('finds one date from 1970 among thousands, and marks estimates as such', async () => {
    const records = times(2400, (n) => ({ expireAt: n % 4 ? 'soon' : ahead(DAY) }));
    const db = await withLogs([...records, { _id: 'odd', expireAt: new Date(Date.now() / 1000) }], ttl('expireAt', 0));
    const found = await findings(db.shelf());
    expect(found.find(({ code }) => code === 'wrong-unit')).toMatchObject({ ids: ['odd'] });
    expect(found.find(({ code }) => code === 'wrong-type')).toMatchObject({
      estimate: true,
      message: expect.stringContaining('estimated'),
    });
  });

  it('tells milliseconds from the lifetimes that people choose', () => {
    const chosen = [1, 5, 10, 15, 30, 45].flatMap((n) => [1000, MINUTE, HOUR, DAY].map((unit) => n * unit));
    expect([0, ...chosen, 7 * DAY, 90 * DAY, 100 * DAY, 365 * DAY].filter(looksThousandfold)).toEqual([]);
    expect([30_000, MINUTE, 5 * MINUTE, HOUR, DAY, 7 * DAY].every((meant) => looksThousandfold(meant * 1000))).toBe(
      true,
    );
  });
});

describe('native: true', () => {
  it('case 3: shows and makes a change of lifetime', async () => {
    const db = await withLogs([{ at: ago(HOUR) }], ttl('at', 60_000));
    const shelf = db.shelf(keeping('60s'));
    expect(await findings(shelf, 'drift')).toHaveLength(1);
    expect((await shelf.plan()).changes).toContainEqual(
      expect.objectContaining({ description: expect.stringContaining('16h 40m → 1m'), removes: 1 }),
    );
    expect(await shelf.apply()).toMatchObject({ ok: true });
    expect(await db.lifetimes()).toEqual([60]);
    expect(await findings(shelf, 'drift')).toEqual([]);
  });

  it.each([
    [{ since: 'at', keep: '0s' }, 0],
    [{ expireAt: 'at' }, 0],
    [{ since: 'at', keep: '1500ms' }, 2],
  ])('case 4: installs %j once', async (policy, seconds) => {
    const db = await withLogs([{ at: ahead(DAY) }]);
    const shelf = db.shelf({ logs: { ...policy, native: true } });
    expect(await shelf.apply()).toMatchObject({ ok: true, problems: [] });
    expect(await db.logs.indexes()).toMatchObject([{ name: '_id_' }, { name: 'at_1', expireAfterSeconds: seconds }]);
    expect(await shelf.apply()).toMatchObject({ ok: true, applied: [] });
  });

  it('converts a plain index, gives it back, and touches no other', async () => {
    const db = await withLogs([{ at: new Date() }], [{ at: -1 }, { name: 'mine', sparse: true }]);
    await (await db.client.createCollection('other')).createIndex(...ttl('at', 5));
    await db.logs.createIndex(...ttl('seen', 7));
    const before = await db.logs.indexes();
    await db.shelf(keeping('1h')).apply();
    expect(await db.ttls()).toMatchObject([{ name: 'mine', expireAfterSeconds: 3600 }, { name: 'seen_1' }]);
    const without = db.shelf(keeping('1h', { native: false }));
    expect(descriptions((await without.apply()).applied)).toBe('Turn off the TTL index mine');
    expect(await db.logs.indexes()).toEqual(expect.arrayContaining(before));
    expect(await without.plan()).toMatchObject({ ok: true });
    expect(await db.client.collection('other').indexes()).toMatchObject([{}, { expireAfterSeconds: 5 }]);
  });

  it('leaves a unique index as it is', async () => {
    const db = await withLogs([{ at: new Date() }], [{ at: 1 }, { unique: true }]);
    expect(await db.shelf(keeping('1h')).apply()).toMatchObject({ ok: true });
    expect(await db.ttls()).toMatchObject([{ name: expect.stringMatching(/^shelflife_/) }]);
  });

  it('makes partial indexes, and replaces one whose filter has changed', async () => {
    const db = await withLogs([{ at: new Date(), level: 'debug' }]);
    const levels = (where) =>
      db.shelf({ ...keeping('1h', { where }), all: { collection: 'logs', since: 'at', keep: '1d', native: true } });
    expect(await levels({ level: 'debug' }).apply()).toMatchObject({ ok: true });
    expect(await levels({ level: { $in: ['trace'] } }).apply()).toMatchObject({ ok: true });
    const made = (await db.ttls()).map((one) => [one.expireAfterSeconds, one.partialFilterExpression]);
    expect(made).toEqual([
      [86_400, { at: { $exists: true } }],
      [3600, { level: { $in: ['trace'] } }],
    ]);
  });

  it('handles a time series', async () => {
    const db = await open('mongodb');
    await (await db.client.createCollection('logs', { timeseries: { timeField: 'at' } })).insertOne({ at: new Date() });
    const lifetime = async () => (await db.client.collection('logs').options()).expireAfterSeconds;
    for (const [keep, seconds] of [
      ['1h', 3600],
      ['1d', 86_400],
    ]) {
      expect(await db.shelf(keeping(keep)).apply()).toMatchObject({ ok: true });
      expect(await lifetime()).toBe(seconds);
    }
    expect(await findings(db.shelf(keeping('1d')))).toEqual([]);
    expect(await findings(db.shelf())).toEqual([]);
    await db.shelf(keeping('1d', { where: { level: 'debug' } })).apply();
    expect(await lifetime()).toBeUndefined();
  });

  it.each([
    [{ archive: { dir: 'old' } }, 'archive'],
    [{ webhook: { url: 'http://127.0.0.1:9/', secret: 'whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0' } }, 'webhook'],
    [{ cascade: [{ collection: 'logs', foreignKey: 'parent' }] }, 'cascade'],
    [{ where: { hold: { $ne: true } } }, 'partial index'],
    [{ format: 'millis' }, 'only dates'],
    [{ window: '01:00-05:00' }, 'window'],
    [{ keep: '30000d' }, '68 years'],
  ])('is refused with %j, and what it installed before is removed', async (more, reason) => {
    const db = await withLogs([]);
    await db.shelf(keeping('1h')).apply();
    const { problems } = await db.shelf(keeping('1h', more)).apply({ approve: true });
    expect(problems).toMatchObject([{ code: 'native-refused', message: expect.stringContaining(reason) }]);
    expect(await db.lifetimes()).toEqual([]);
  });

  it('is installed by a sweep, but not for a held or paused policy, nor in a dry run', async () => {
    const db = await withLogs(times(150, () => ({ at: ago(DAY) })));
    const shelf = db.shelf(keeping('1h'));
    await shelf.sweep();
    await shelf.apply();
    await shelf.sweep({ approve: true, dryRun: true });
    await shelf.pause('logs');
    await shelf.sweep({ approve: true });
    await shelf.apply({ approve: true });
    expect(await db.lifetimes()).toEqual([]);
    await shelf.resume('logs');
    expect(await shelf.sweep()).toMatchObject({ ok: true });
    expect(await db.lifetimes()).toEqual([3600]);

    await db.shelf(keeping('2h')).sweep();
    expect(await db.lifetimes()).toEqual([7200]);
    const handled = db.shelf(keeping('2h'));
    handled.onExpire('logs', () => {});
    expect((await handled.sweep()).policies[0].error.message).toContain('onExpire');
    expect(await db.lifetimes()).toEqual([]);
  });

  it('warns of its own TTL when the policy has left the config', async () => {
    const db = await withLogs([]);
    await db.shelf(keeping('1h')).apply();
    await db.create('other', []);
    const { problems } = await db.shelf({ other: { expireAt: 'at' } }).apply();
    expect(problems).toMatchObject([{ code: 'drift', message: expect.stringContaining('no longer in the config') }]);
  });
});

describe("a TTL index of the user's under a policy", () => {
  it('is named by a sweep if it is shorter, and changed only by apply', async () => {
    const db = await withLogs([{ at: ago(2 * MINUTE) }], ttl('at', 5));
    const shelf = db.shelf(keeping('90d', { native: false }));
    const report = await shelf.sweep();
    expect(report).toMatchObject({
      ok: false,
      policies: [{ error: { message: expect.stringContaining('deletes 5s after at') } }],
    });
    expect(await findings(shelf, 'native-sooner')).toHaveLength(1);
    expect(await db.lifetimes()).toEqual([5]);
    await shelf.apply();
    expect(await db.lifetimes()).toEqual([90 * 86_400]);
    expect(await shelf.sweep()).toMatchObject({ ok: true });
  });

  it.each([{ where: { hold: { $ne: true } } }, { archive: { dir: 'old' } }])(
    'is reported and kept if it bypasses %j',
    async (more) => {
      const db = await withLogs([{ at: '2020-01-01T00:00:00Z' }], ttl('at', 3600));
      const shelf = db.shelf(keeping('1h', { native: false, ...more }));
      expect(await findings(shelf, 'native-bypass')).toMatchObject([
        { fix: expect.stringContaining('dropIndex("at_1")') },
      ]);
      expect(await shelf.apply({ approve: true, fix: true })).toMatchObject({ ok: false, left: [{ kind: 'convert' }] });
      expect(await db.lifetimes()).toEqual([3600]);
    },
  );

  it('is no fault if it deletes other records, or later', async () => {
    const db = await withLogs([], ttl('at', 5, { partialFilterExpression: { level: 'trace' } }));
    await db.logs.createIndex(
      ...ttl('at', 9000, { name: 'later', partialFilterExpression: { level: 'debug', hold: false } }),
    );
    const shelf = db.shelf(keeping('1h', { native: false, where: { level: 'debug', hold: { $ne: true } } }));
    expect(await shelf.apply()).toMatchObject({ ok: true, problems: [] });
    expect(await db.lifetimes()).toEqual([5, 9000]);
  });

  it('is found by the records if it is on another field', async () => {
    const db = await withLogs([{ _id: 'a', createdAt: new Date(), expireAt: ahead(DAY) }], ttl('createdAt', 3600));
    const shelf = db.shelf({ logs: { expireAt: 'expireAt' } });
    expect(await findings(shelf, 'native-sooner')).toMatchObject([{ ids: ['a'] }]);
    expect((await shelf.explain('logs', 'a')).notes).toEqual([
      expect.stringContaining('The TTL index createdAt_1 takes it'),
    ]);
  });
});

it('explains a record by the text of any kind of id, and reports a policy that cannot work', async () => {
  const ids = [new ObjectId(), new UUID(), 42, '7'];
  const db = await withLogs(ids.map((_id) => ({ _id, at: ahead(DAY) })));
  const shelf = db.shelf({ logs: { expireAt: 'at' }, lgos: { expireAt: 'at' } });
  for (const id of [...ids, ...ids.map(String)]) expect((await shelf.explain('logs', id)).state).toBe('live');
  expect((await shelf.explain('logs', { $ne: null })).state).toBe('absent');
  expect(await findings(shelf)).toMatchObject([
    { code: 'policy-broken', policy: 'lgos' },
    { code: 'missing-index', policy: 'logs' },
  ]);
});

describe('on a server of its own', () => {
  let server: Awaited<ReturnType<typeof startWithAuth>>;
  const own = { open: () => openFixture(server.url) };
  const monitor = (ttlMonitorEnabled) => admin(server.url, { setParameter: 1, ttlMonitorEnabled });
  beforeAll(async () => {
    server = await startWithAuth();
    await admin(server.url, { setParameter: 1, ttlMonitorSleepSecs: 1 });
  });
  afterAll(() => server.close());

  async function as(user, role, db, url, policies = {}) {
    await admin(server.url, { createUser: user, pwd: 'secret', roles: [{ role, db: db.client.databaseName }] });
    const shelf = shelflife({ store: url(server.urlFor(user, 'secret')), policies });
    onTestFinished(() => shelf.close());
    return shelf;
  }

  it('case 7: the monitor spares a record once the drift is mended', async () => {
    const db = await withLogs([{ _id: 'young', at: ago(2 * MINUTE) }, { at: ago(99 * DAY) }], ttl('at', 5), own);
    expect((await db.shelf().doctor()).findings).toContainEqual(
      expect.objectContaining({ code: 'monitor-off', severity: 'error' }),
    );
    expect(descriptions((await db.shelf(keeping('90d')).apply()).applied)).toContain('5s → 90d');
    await monitor(true);
    onTestFinished(() => monitor(false));
    await expect.poll(async () => Object.keys(await db.all('logs')), { timeout: 90_000 }).toEqual(['young']);
    expect(await db.shelf().doctor()).toMatchObject({ ok: true, findings: [] });
  }, 120_000);

  it('serves a read-only user, in each database that it may read', async () => {
    const db = await withLogs([{ expireAt: 'soon' }], ttl('expireAt', 0), own);
    await withLogs([{ expireAt: 'soon' }], ttl('expireAt', 0), own);
    const name = db.client.databaseName;
    const everywhere = await as('reader', 'read', db, (url) => url);
    expect((await everywhere.doctor()).findings).toMatchObject([
      { code: 'wrong-type', database: name, collection: 'logs' },
      { code: 'not-checked', severity: 'info' },
    ]);
    const configured = await as('reader2', 'read', db, (url) => withDatabase(url, name), {
      logs: { expireAt: 'expireAt', native: true },
    });
    expect((await configured.doctor()).findings.map(({ code }) => code)).toEqual(['wrong-type', 'not-checked']);
    expect((await configured.plan()).changes).toMatchObject([{ kind: 'approve' }]);
  });

  it('says which right a change of lifetime needs', async () => {
    const db = await withLogs([], ttl('at', 5), own);
    const shelf = await as(
      'writer',
      'readWrite',
      db,
      (url) => withDatabase(url, db.client.databaseName),
      keeping('1d'),
    );
    expect(await shelf.apply()).toMatchObject({ ok: false, problems: [{ fix: expect.stringContaining('collMod') }] });
  });
});
