import { readFileSync } from 'node:fs';
import { ObjectId } from 'mongodb';
import { describe, expect, it } from 'vitest';
import { FINDING_CODES } from '../../src/doctor/finding.ts';
import { stores } from '../support/stores.ts';
import { ago, ahead, DAY, findings, HOUR, MINUTE, many, open } from './support.ts';

const sessions = { sessions: { expireAt: 'expiresAt' } };

describe.each(stores)('doctor on $name', (harness) => {
  async function seeded(make, fields = ['expiresAt']) {
    const db = await open(harness);
    await db.create('sessions', fields);
    await db.put('sessions', make(db.at));
    return db;
  }

  it('finds nothing in a healthy database, and changes nothing', async () => {
    const db = await seeded((at) => many(40, () => ({ createdAt: at(ago(HOUR)), expiresAt: at(ahead(DAY)) })));
    await db.put(
      'users',
      many(5, () => ({ name: 'x', createdAt: db.at(ago(900 * DAY)) })),
    );
    expect(await findings(db.shelf())).toEqual([]);
    await db.shelf(sessions).doctor();
    expect(await db.store.state.list('')).toEqual(new Map());

    await db.shelf(sessions).apply();
    const report = await db.shelf(sessions).doctor();
    expect(report).toMatchObject({ ok: true, findings: [], checked: { collections: 2, policies: 1 } });
    expect(Object.keys(await db.all('sessions'))).toHaveLength(40);
  });

  it('case 1: names the field that was probably meant', async () => {
    const db = await seeded(
      (at) => many(3, () => ({ expireAt: at(ago(DAY)) })),
      harness.name === 'rtdb' ? ['expiredAt'] : [],
    );
    const [found] = await findings(db.shelf({ sessions: { expireAt: 'expiredAt' } }), 'no-field');
    expect(found).toMatchObject({ severity: 'error', collection: 'sessions', fix: 'Did you mean "expireAt"?' });
    expect(Object.keys(await db.all('sessions'))).toHaveLength(3);
  });

  it.each([
    [{ hold: { $ne: true } }, { hold: 'true' }, /hold is "true", which is not the true .* does not spare/],
    [{ tenant: { $nin: ['7'] } }, { tenant: 7 }, /tenant is 7, .* does not spare/],
    [{ level: 'debug' }, { level: 'DEBUG' }, /level is "DEBUG", .* never expires/],
  ])('says, as plan does, that %j misses %j', async (where, fields, message) => {
    const other = Object.fromEntries(Object.keys(fields).map((name) => [name, 'other']));
    const db = await seeded((at) => ({
      missed: { expiresAt: at(ahead(DAY)), ...fields },
      other: { expiresAt: at(ahead(DAY)), ...other },
    }));
    const shelf = db.shelf({ sessions: { ...sessions.sessions, where } });
    const found = [{ code: 'where-mismatch', count: 1, ids: ['missed'], message: expect.stringMatching(message) }];
    expect(await findings(shelf, 'where-mismatch')).toMatchObject(found);
    expect((await shelf.plan()).problems).toMatchObject(found);
  });

  it('has nothing to say of conditions that work', async () => {
    const db = await seeded((at) => ({
      held: { expiresAt: at(ahead(DAY)), hold: true, level: 'debug', sold: true },
      free: { expiresAt: at(ahead(DAY)), hold: false, level: 'DEBUG' },
    }));
    const where = { hold: { $ne: true }, level: { $in: ['debug', 'DEBUG'] } };
    expect(await findings(db.shelf({ sessions: { ...sessions.sessions, where } }), 'where-mismatch')).toEqual([]);
  });

  it('case 2: counts each other format, with examples and the format that fits', async () => {
    const time = Math.floor(Date.now() / 1000) * 1000 + DAY;
    const db = await seeded(() => ({
      ms: { expiresAt: time },
      s1: { expiresAt: time / 1000 },
      s2: { expiresAt: time / 1000 },
      text: { expiresAt: new Date(time).toISOString() },
      none: { other: 1 },
    }));
    const shelf = db.shelf({ sessions: { expireAt: 'expiresAt', format: 'millis' } });
    const found = await findings(shelf);
    const of = (code) => found.find((one) => one.code === code);
    expect(of('wrong-unit')).toMatchObject({ severity: 'error', count: 2, ids: ['s1', 's2'], estimate: false });
    expect(of('wrong-unit').fix).toContain('format: seconds');
    expect(of('wrong-type')).toMatchObject({ count: 1, ids: ['text'] });
    expect(of('missing-field')).toMatchObject({ severity: 'info', count: 1, ids: ['none'] });
  });

  it('does not call a format wrong that another policy on the field reads', async () => {
    const db = await seeded(() => ({
      a: { expiresAt: Date.now() + DAY },
      b: { expiresAt: Math.floor(Date.now() / 1000) + 9999 },
    }));
    const policy = (format) => ({ collection: 'sessions', expireAt: 'expiresAt', format });
    expect(await findings(db.shelf({ a: policy('millis'), b: policy('seconds') }), 'wrong-unit')).toEqual([]);
  });

  it('reports text that is no time', async () => {
    const db = await seeded(() => ({
      a: { expiresAt: '2020-02-30T00:00:00Z' },
      b: { expiresAt: ahead(DAY).toISOString() },
    }));
    const found = await findings(db.shelf({ sessions: { expireAt: 'expiresAt', format: 'iso' } }), 'unreadable-time');
    expect(found).toMatchObject([{ count: 1, ids: ['a'] }]);
  });

  it('reports past deadlines that no rule covers', async () => {
    const db = await seeded(
      (at) => many(6, (n) => ({ expires_at: at(n < 5 ? ago(40 * DAY) : ahead(DAY)) })),
      ['expires_at'],
    );
    expect(await findings(db.shelf())).toMatchObject([{ code: 'no-rule', collection: 'sessions', count: 5 }]);
    expect(await findings(db.shelf({ sessions: { expireAt: 'expires_at' } }), 'no-rule')).toEqual([]);
    expect((await db.shelf().doctor({ policiesOnly: true })).findings).toEqual([]);
  });

  it('reports starts that lie hours ahead', async () => {
    const db = await seeded((at) => many(4, () => ({ createdAt: at(ahead(8 * HOUR)) })), ['createdAt']);
    const found = await findings(db.shelf({ sessions: { since: 'createdAt', keep: '1d' } }), 'zone-shift');
    expect(found).toHaveLength(1);
    expect(found[0].message).toMatch(/8h|7h 59m/);
  });

  it.each([
    ['zone-shift', 8 * HOUR + 5 * MINUTE, '8h too late'],
    ['lifetime-unit', 1000 * HOUR, 'looks like 1h in the wrong unit'],
    ['lifetime-unit', 86_400, 'looks like 1d in the wrong unit'],
    ['absurd-lifetime', 900 * 365 * DAY, 'over 100 years'],
  ])('reports %s for a lifetime of %d ms', async (code, lifetime, words) => {
    const now = Date.now();
    const db = await seeded((at) => many(4, () => ({ createdAt: at(now), expiresAt: at(now + lifetime) })));
    expect(await findings(db.shelf(sessions), code)).toMatchObject([{ message: expect.stringContaining(words) }]);
  });

  it('says that a policy is held, then that nothing runs it, then that it is paused', async () => {
    const db = await seeded((at) => many(120, () => ({ expiresAt: at(ago(3 * DAY)) })));
    const shelf = db.shelf(sessions);
    const states = async () => (await findings(shelf)).filter(({ code }) => code.startsWith('policy-'));
    expect(await states()).toMatchObject([{ code: 'policy-held', message: expect.stringContaining('120 records') }]);
    await shelf.apply({ approve: true });
    expect(await states()).toMatchObject([{ code: 'policy-behind', severity: 'warning' }]);
    await shelf.pause('sessions');
    expect(await states()).toMatchObject([{ code: 'policy-paused' }]);
    await shelf.resume('sessions');
    await shelf.sweep();
    expect(await states()).toEqual([]);
  });

  it('reports a host clock that is off', async () => {
    const db = await seeded(() => ({ a: { other: 1 } }));
    const store = { ...db.store, now: async () => Date.now() - HOUR, close: async () => {} };
    const [found] = await findings(db.shelf({}, { store }), 'host-clock');
    expect(found.message).toContain('1h ahead of');
  });

  it('explains a record', async () => {
    const start = Date.UTC(2031, 0, 1);
    const db = await seeded(
      (at) => ({
        live: { createdAt: at(start) },
        old: { createdAt: at(ago(9 * DAY)) },
        kept: { createdAt: at(ago(9 * DAY)), hold: true },
        text: { createdAt: '2020-01-01T00:00:00Z' },
        none: { other: 1 },
      }),
      ['createdAt', 'hold'],
    );
    const policy = { since: 'createdAt', keep: '7d', where: { hold: { $ne: true } }, timeZone: 'Asia/Shanghai' };
    const shelf = db.shelf({ sessions: policy }, { clock: { now: () => start + DAY } });
    expect(await shelf.explain('sessions', 'live')).toMatchObject({
      state: 'live',
      left: 6 * DAY,
      deadline: { utc: '2031-01-08 00:00:00 UTC', local: '2031-01-08 08:00:00 +08:00' },
    });
    expect(await shelf.explain('sessions', 'old')).toMatchObject({ state: 'expired' });
    expect(await shelf.explain('sessions', 'kept')).toMatchObject({ state: 'never', reason: 'excluded' });
    expect(await shelf.explain('sessions', 'text')).toMatchObject({ reason: 'type', stored: "'2020-01-01T00:00:00Z'" });
    expect((await shelf.explain('sessions', 'none')).reason).toMatch(/missing|null/);
    expect(await shelf.explain('sessions', 'nobody')).toMatchObject({ state: 'absent' });
  });
});

describe.each(stores.filter(({ name }) => name !== 'firestore'))('partitions on $name', (harness) => {
  it('reports strays and overdue partitions, and explains both', async () => {
    const db = await open(harness);
    const shelf = db.shelf({ logs: { partitions: 'logs_{yyyy}{MM}{dd}', keep: '7d' } });
    await db.put('logs_20990101', { a: { text: 'x' } });
    expect(await findings(shelf)).toEqual([]);
    await db.put('logs_20200101', { a: { text: 'x' } });
    await db.put('logs_20201399', { a: { text: 'x' } });
    expect((await findings(shelf)).map(({ code }) => code).sort()).toEqual(['policy-behind', 'stray-partition']);
    expect(await shelf.explain('logs', 'logs_20200101')).toMatchObject({
      state: 'expired',
      deadline: { utc: '2020-01-09 00:00:00 UTC' },
    });
    expect(await shelf.explain('logs', 'logs_20201399')).toMatchObject({ state: 'never' });
    expect(await shelf.explain('logs', 'logs_20200102')).toMatchObject({ state: 'absent' });
    const id = await shelf.partitioned('logs').insert({ text: 'y' });
    expect(await shelf.explain('logs', id)).toMatchObject({ state: 'live' });
  });

  it("reports a cascade's foreign key that has no index", async () => {
    const db = await open(harness);
    await db.create('boards', ['expiresAt']);
    await db.put('cards', { c: { board: 'a' } });
    const shelf = db.shelf({
      boards: { expireAt: 'expiresAt', cascade: [{ collection: 'cards', foreignKey: 'board' }] },
    });
    const onCards = async () => (await findings(shelf, 'missing-index')).filter((one) => one.collection === 'cards');
    expect(await onCards()).toHaveLength(1);
    if (harness.name === 'mongodb') await db.client.collection('cards').createIndex({ board: 1 });
    if (harness.name === 'sqlite') db.client.exec('CREATE INDEX by_board ON cards (board)');
    if (harness.name === 'rtdb') await db.create('cards', ['board']);
    expect(await onCards()).toEqual([]);
  });
});

it('has a section in the docs for each code, and for no other', () => {
  const docs = readFileSync(new URL('../../docs/doctor.md', import.meta.url), 'utf8');
  expect([...docs.matchAll(/^### `([\w-]+)`$/gm)].map(([, code]) => code)).toEqual([...FINDING_CODES]);
});

const OWNER = '6789abcdef0123456789abcd';

it.each([
  [{ legalHold: { $ne: true } }, ['Did you mean "legal_hold"?']],
  [{ owner: { $ne: OWNER } }, [expect.stringContaining('cannot name an id')]],
  [{ hold: { $ne: true } }, []],
])('on MongoDB, where %j gets the advice %j', async (where, fixes) => {
  const db = await open('mongodb');
  await db.put('sessions', { a: { expiresAt: ahead(DAY), legal_hold: true, sold: true, owner: new ObjectId(OWNER) } });
  const found = await findings(db.shelf({ sessions: { ...sessions.sessions, where } }), 'where-mismatch');
  expect(found.map(({ fix }) => fix)).toEqual(fixes);
});
