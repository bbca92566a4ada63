import { describe, expect, it } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { atRequest, FUTURE, HOUR, many, NOW, PAST, pushId, setting, trafficOf } from './setting.ts';

const SESSIONS = { sessions: { expireAt: 'expiresAt' } };
const isDelete = ({ kind, path }) => kind === 'write' && path.startsWith('sessions/');

describe('a sweep', () => {
  it('leaves the records that sort before every time, and says why they stay', async () => {
    const stay = {
      missing: { name: 'a' },
      plain: 'text',
      no: { expiresAt: false },
      never: { expiresAt: 0 },
      seconds: { expiresAt: PAST / 1000 },
      text: { expiresAt: new Date(PAST).toISOString() },
      object: { expiresAt: { seconds: PAST / 1000 } },
      live: { expiresAt: NOW + 1 },
    };
    const { sweep, db } = await setting(SESSIONS, { data: { sessions: { ...stay, due: { expiresAt: NOW } } } });
    const { removed, stuck } = await sweep();
    expect(removed).toBe(1);
    expect(db.get('sessions')).toEqual(stay);
    expect(stuck.map(({ reason, fits, count }) => `${reason} ${fits} ${count}`).sort()).toEqual([
      'marker undefined 1',
      'missing undefined 2',
      'type iso 1',
      'type undefined 2',
      'unit seconds 1',
    ]);
  });

  it('reads push ids by their time, and not integer keys by their order', async () => {
    const stay = { 2027: { '01': { '04': 'today' } }, 20270104: 1, '-5': 1, '-named': 1, meta: 1, [pushId(NOW)]: 1 };
    const old = { [pushId(PAST)]: 'plain', [pushId(PAST, 1)]: { text: 'x' } };
    const { sweep, db } = await setting(
      { logs: { since: '$key', keep: '1h' } },
      { data: { logs: { ...stay, ...old } } },
    );
    expect(await sweep()).toMatchObject({ removed: 2, stuck: [{ reason: 'unreadable', count: 5 }] });
    expect(db.get('logs')).toEqual(stay);
  });

  it('follows several wildcards and a nested field', async () => {
    const room = () => ({ messages: { old: { meta: { at: PAST } }, new: { meta: { at: FUTURE } } }, title: 'stays' });
    const { sweep, db } = await setting(
      { chat: { collection: '/orgs/$org/rooms/$room/messages/', expireAt: 'meta.at' } },
      {
        data: {
          orgs: { 1: 'a leaf', 7: { rooms: many(30, '房 ?&', room) }, z: { rooms: { 1: room() } } },
        },
      },
    );
    expect((await sweep()).removed).toBe(31);
    const left = { messages: { new: { meta: { at: FUTURE } } }, title: 'stays' };
    expect(db.get('orgs/7/rooms')).toEqual(many(30, '房 ?&', () => left));
    expect(db.get('orgs/z/rooms/1')).toEqual(left);
  });

  it('lists parents across pages, with integer keys first', async () => {
    const rooms = {
      ...many(1500, '', () => 1),
      1499: { m: { at: PAST } },
      '-x': { m: { at: PAST } },
      z: { m: { at: FUTURE } },
    };
    const { sweep, db } = await setting({ chat: { collection: 'rooms/$room', expireAt: 'at' } }, { data: { rooms } });
    expect((await sweep()).removed).toBe(2);
    expect(db.get('rooms/z')).toEqual(rooms.z);
  });

  it('keeps a record that is renewed before its delete, and shows the application no removal', async () => {
    const data = { sessions: { a: { expiresAt: PAST }, b: { expiresAt: PAST } } };
    const { sweep, db, client } = await setting(SESSIONS, { data });
    const removals = [];
    client.ref('sessions').on('child_removed', ({ key }) => void removals.push(key));
    await client.ref('sessions').once('value');
    // The first attempt is on a cold cache. The second carries the hash of the expired record.
    atRequest(
      db,
      (request) => isDelete(request) && request.path === 'sessions/a',
      () => db.set('sessions/a/expiresAt', FUTURE),
      2,
    );
    expect((await sweep()).removed).toBe(1);
    expect(db.get('sessions')).toEqual({ a: { expiresAt: FUTURE } });
    await client.ref('elsewhere').get();
    expect(removals).toEqual(['b']);
  });

  it('removes a record with a number that the SDK cannot hash', async () => {
    const odd = { size: Number.MAX_SAFE_INTEGER, tiny: 3.238676453548271e-294 };
    const sessions = { old: { expiresAt: PAST, ...odd }, live: { expiresAt: FUTURE, ...odd } };
    const { sweep, keys } = await setting(SESSIONS, { data: { sessions } });
    expect((await sweep()).removed).toBe(1);
    expect(keys('sessions')).toEqual(['live']);
  });

  it('removes a record whose path is too long for the SDK', async () => {
    const [old, live] = ['o'.repeat(765), 'l'.repeat(765)];
    const { sweep, keys } = await setting(SESSIONS, {
      data: { sessions: { [old]: { expiresAt: PAST }, [live]: { expiresAt: FUTURE } } },
    });
    expect((await sweep()).removed).toBe(1);
    expect(keys('sessions')).toEqual([live]);
  });

  it.each(['disconnect', 'lose-reply', 'unavailable'])('finishes after %s in mid-step', async (fault) => {
    const data = { sessions: { ...many(20, 'old', () => ({ expiresAt: PAST })), live: { expiresAt: FUTURE } } };
    const { sweep, db, keys } = await setting(SESSIONS, { data });
    atRequest(db, isDelete, () => fault, 38);
    expect(await sweep()).toMatchObject({ state: 'done', left: 0 });
    expect(keys('sessions')).toEqual(['live']);
  });

  it.each([
    ['millis', { expireAt: 'at' }, (time) => ({ at: time })],
    ['iso', { expireAt: 'at', format: 'iso' }, (time) => ({ at: new Date(time).toISOString() })],
  ])('downloads as much from a large node as from a small one (%s)', async (_, policy, make) => {
    const measure = async (stored) => {
      const records = { ...many(50, 'old', () => make(PAST)), ...many(stored, 'live', () => make(NOW + 48 * HOUR)) };
      const { sweep, db, keys } = await setting({ logs: policy }, { data: { logs: records } });
      const bytes = await trafficOf(db, async () => [await sweep({ dryRun: true }), await sweep()]);
      expect(keys('logs')).toHaveLength(stored);
      return bytes;
    };
    expect(await measure(20_000)).toBeLessThan(1.1 * (await measure(2000)));
  });
});

describe('a missing .indexOn', () => {
  it('stops the policy with the rule to add, and downloads no record', async () => {
    const data = { messages: { lobby: many(500, 'm', () => ({ meta: { at: PAST }, text: 'x'.repeat(100) })) } };
    const policies = { chat: { collection: 'messages/$room', expireAt: 'meta.at' } };
    const { shelf, sweep, db, keys, failures } = await setting(policies, { data, indexed: false });
    const bytes = await trafficOf(db, async () => {
      expect(await sweep()).toMatchObject({ state: 'failed', error: { code: 'NO_INDEX' } });
      await shelf.start({ approve: true });
    });
    expect(bytes).toBeLessThan(10_000);
    expect(keys('messages/lobby')).toHaveLength(500);

    const rule = failures[0].hint.slice(failures[0].hint.indexOf('"messages"'));
    expect(rule).toBe('"messages": { "$room": { ".indexOn": ["meta/at"] } }');
    db.rules = `{ "rules": { ${rule} } }`;
    await expect.poll(() => db.get('messages')).toBeNull();
  });
});

describe('a node that is too big to query', () => {
  it('is read in smaller pages if its records are what is large', async () => {
    const data = {
      sessions: many(40, 's', (at) => ({ expiresAt: at < 30 ? PAST : FUTURE, ...many(20, 'f', () => 1) })),
    };
    const { sweep, db, keys } = await setting(SESSIONS, { data });
    db.limits.read = 50;
    expect(await sweep()).toMatchObject({ state: 'done', removed: 30 });
    expect(keys('sessions')).toHaveLength(10);
  });

  it('is walked by its keys, without downloading its live records', async () => {
    const record = (at) => ({ expiresAt: at % 100 === 0 ? PAST : FUTURE, text: 'x'.repeat(2000) });
    const { sweep, db, keys } = await setting(SESSIONS, { data: { sessions: many(2500, '', record) } });
    db.limits.children = 1000;
    const bytes = await trafficOf(db, async () => expect(await sweep()).toMatchObject({ state: 'done', removed: 25 }));
    expect(keys('sessions')).toHaveLength(2475);
    expect(bytes).toBeLessThan((2500 * 2000) / 4);
  });

  it('is walked by a worker too', async () => {
    const logs = { [pushId(PAST)]: 1, [pushId(NOW)]: 1, ...many(20, 'z', () => 1) };
    const { shelf, db, keys } = await setting({ logs: { since: '$key', keep: '1h' } }, { data: { logs } });
    db.limits.children = 10;
    await shelf.start();
    await expect.poll(() => keys('logs')).toHaveLength(21);
    expect(keys('logs')[0]).toBe(pushId(NOW));
  });

  it('stops with the cause and the fix at a record that cannot be read', async () => {
    const { sweep, db, keys } = await setting(SESSIONS, {
      data: { sessions: { huge: { expiresAt: PAST, ...many(99, 'f', () => 1) } } },
    });
    db.limits.read = 50;
    const { error } = await sweep();
    expect(error.message).toBe('The record /sessions/huge is too big to read.');
    expect(error.hint).toContain('firebase database:remove /sessions/huge');
    expect(keys('sessions/huge')).toHaveLength(100);
  });
});

describe('a policy that the database cannot carry out', () => {
  it.each([
    [{ collection: '/', expireAt: 'at' }, /whole database/],
    [{ collection: '$any', expireAt: 'at' }, /whole database/],
    [{ collection: 'a.b', expireAt: 'at' }, /not a path/],
    [{ collection: 'rooms/x$y', expireAt: 'at' }, /not a path/],
    [{ expireAt: 'meta/at' }, /not a field/],
    [{ expireAt: 'at', format: 'date' }, /no format date/],

    [{ expireAt: 'at', cascade: 'subcollections' }, /no subcollections/],
    [{ expireAt: 'at', where: { seen: { $lt: new Date() } } }, /no dates/],
    [{ partitions: 'logs/$app/{yyyy}', keep: '1d' }, /plain keys/],
  ])('is refused: %j', (policy, message) => {
    expect(() => shelflife({ store: 'http://127.0.0.1:1/?ns=demo-x', policies: { policy } })).toThrow(message);
  });
});
