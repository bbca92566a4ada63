import { ServerValue } from 'firebase-admin/database';
import { describe, expect, it, vi } from 'vitest';
import { unwrap } from '../../src/engine/facade.ts';
import { readTime } from '../../src/policy/time-format.ts';
import { atRequest, FUTURE, HOUR, many, NOW, PAST, pushId, setting } from './setting.ts';

const STAMP = NOW + 300_000;

async function guarded(data = {}, policy = {}, options = {}) {
  const made = await setting({ codes: { expireAt: 'at', ttl: '5m', ...policy } }, { data, ...options });
  return { ...made, codes: made.shelf.guard(made.client.ref('codes')) };
}

describe('a guarded write', () => {
  it("does not undo, by what it reads first, a change that the application's listener has heard", async () => {
    const { codes, client, db } = await guarded({ codes: { a: { at: FUTURE } } });
    let seen: unknown;
    const query = client.ref('codes').orderByKey().startAt('a');
    query.on('value', (snapshot) => {
      seen = snapshot.val();
    });
    await expect.poll(() => seen).toEqual(db.get('codes'));
    // The server shares this thread, so its answer and the change reach the client in one packet.
    atRequest(
      db,
      ({ path }) => path === 'codes/b/at',
      () => void setImmediate(() => db.set('codes/b', { at: FUTURE, by: 'other' })),
    );
    await codes.child('b').update({ code: 1 });
    await expect.poll(() => seen).toEqual({ a: { at: FUTURE }, b: { at: FUTURE, by: 'other', code: 1 } });
  });

  const ways = {
    set: (codes, value) => codes.child('a').set(value),
    'set above': (codes, value) => codes.root.child('codes').set({ a: value }),
    'update above': (codes, value) => codes.root.update({ 'codes/a': value }),
    update: (codes, value) => codes.child('a').update(value),
    'update by paths': (codes, value) =>
      codes.update(Object.fromEntries(Object.entries(value).map(([key, one]) => [`a/${key}`, one]))),
    transaction: (codes, value) => codes.child('a').transaction((current) => ({ ...current, ...value })),
    'transaction above': (codes, value) => codes.transaction((current) => ({ a: { ...current?.a, ...value } })),
  };

  describe.each(Object.keys(ways))('by %s', (way) => {
    it('stamps a new record, and leaves the given value as it was', async () => {
      const { codes, db } = await guarded();
      await ways[way](codes, Object.freeze({ code: 1 }));
      expect(db.get('codes')).toEqual({ a: { code: 1, at: STAMP } });
    });

    it('stamps the earliest deadline of the policies whose `where` the record matches', async () => {
      const on = (ttl, where) => ({ collection: 'codes', expireAt: 'at', ttl, where });
      const policies = { all: on('1h', {}), sms: on('5m', { by: 'sms' }), call: on('1m', { kind: 'call' }) };
      const { shelf, client, db } = await setting(policies);
      await ways[way](shelf.guard(client.ref('codes')), { by: 'sms' });
      expect(db.get('codes')).toEqual({ a: { by: 'sms', at: STAMP } });
    });

    it('takes a time that one of the policies on the field can read', async () => {
      const on = (format) => ({ collection: 'codes', expireAt: 'at', format });
      const { shelf, client, db } = await setting({ old: on('seconds'), recent: on('millis') });
      await ways[way](shelf.guard(client.ref('codes')), { at: FUTURE });
      expect(db.get('codes')).toEqual({ a: { at: FUTURE } });
    });

    it('starts afresh in place of an expired record', async () => {
      const { codes, db } = await guarded({ codes: { a: { at: PAST, secret: 1 } } });
      await ways[way](codes, { at: FUTURE });
      expect(db.get('codes')).toEqual({ a: { at: FUTURE } });
    });

    it('refuses a time that would never expire', async () => {
      const { codes, db } = await guarded();
      for (const at of [new Date(FUTURE), FUTURE / 1000, 'soon', { seconds: 1 }, ServerValue.increment(60_000)]) {
        await expect(ways[way](codes, { at })).rejects.toThrow(/must hold a time as millis/);
      }
      expect(db.get('codes')).toBeNull();
    });
  });

  it('keeps the deadline of a live record, or its having none', async () => {
    const { codes, db } = await guarded({ codes: { a: { at: FUTURE, n: 1 }, b: { n: 1 } } });
    await codes.update({ 'a/n': ServerValue.increment(1), 'b/n': 5, 'c/n': null });
    await codes.child('a/at').set(ServerValue.increment(HOUR));
    await codes.child('d').set({ n: 1, at: null });
    expect(db.get('codes')).toEqual({ a: { at: FUTURE + HOUR, n: 2 }, b: { n: 5 }, d: { n: 1 } });
  });

  it('counts from nothing below an expired record', async () => {
    const { codes, db } = await guarded({ codes: many(3, 'c', () => ({ at: PAST, n: 9, secret: 1 })) });
    await codes.child('c0/n').set(ServerValue.increment(1));
    const { snapshot } = await codes.child('c1/n').transaction((n) => (n ?? 0) + 1);
    await codes.child('c2/at').set(FUTURE);
    expect(snapshot.val()).toBe(1);
    expect(db.get('codes')).toEqual({ c0: { at: STAMP, n: 1 }, c1: { at: STAMP, n: 1 }, c2: { at: FUTURE } });
  });

  it('lets exactly one of many racers take the key of an expired record', async () => {
    const { codes, db } = await guarded({ codes: { a: { at: PAST, owner: 'old' } } });
    const take = (owner) => codes.child('a').transaction((current) => (current ? undefined : { owner }));
    const outcomes = await Promise.all([1, 2, 3, 4, 5].map(take));
    const winners = outcomes.filter(({ committed }) => committed).map(({ snapshot }) => snapshot.val());
    expect(winners).toEqual([db.get('codes/a')]);
    expect(winners[0].at).toBe(STAMP);
  });

  it('leaves nothing that never expires when its record goes while it is on its way', async () => {
    const { codes, db, clock, sweep } = await guarded({ codes: { a: { at: NOW + 1, n: 1 } } });
    atRequest(
      db,
      ({ kind }) => kind === 'write',
      () => void [clock.advance(1), db.set('codes/a', null)],
    );
    await codes.child('a').update({ n: 2 });
    expect((await codes.get()).val()).toBeNull();
    expect((await sweep()).removed).toBe(1);
  });

  it('leaves nothing of several such writes either', async () => {
    const { codes, db, clock } = await guarded({ codes: { a: { at: NOW + 1, n: 1 } } });
    atRequest(
      db,
      ({ kind }) => kind === 'write',
      () => void [clock.advance(1), db.set('codes/a', null)],
    );
    await Promise.all([codes.child('a/x/y').set(1), codes.child('a/z').set(2)]);
    expect((await codes.get()).val()).toBeNull();
  });

  it('gives no deadline back to a record that lost it just in time while the write was on its way', async () => {
    const { codes, db, clock } = await guarded({ codes: { a: { at: NOW + 1, n: 1, text: 'kept' } } });
    atRequest(
      db,
      ({ kind }) => kind === 'write',
      () => void [db.set('codes/a/at', null), clock.advance(1)],
    );
    await codes.child('a').update({ n: 2 });
    expect(db.get('codes/a')).toEqual({ n: 2, text: 'kept' });
  });

  it('stamps a nested field, and only a record that matches `where`', async () => {
    const { codes, db } = await guarded({}, { expireAt: 'meta.at', format: 'seconds', where: { kind: 'sms' } });
    await codes.update({
      a: { kind: 'sms' },
      b: { kind: 'mail' },
      'c/kind': 'sms',
      'c/meta': { by: 1 },
      'd/kind': 'mail',
    });
    const at = STAMP / 1000;
    expect(db.get('codes')).toEqual({
      a: { kind: 'sms', meta: { at } },
      b: { kind: 'mail' },
      c: { kind: 'sms', meta: { by: 1, at } },
      d: { kind: 'mail' },
    });
  });

  it('refuses a plain value, which has no room for its deadline', async () => {
    const { codes } = await guarded();
    await expect(codes.child('a').set('123456')).rejects.toThrow(/no room for "at"/);
  });

  it('keeps the order of writes that are not awaited, and shows them to a read', async () => {
    const { codes, db } = await guarded();
    const done = vi.fn();
    const value = { n: 1 };
    codes.child('a').set({ at: FUTURE });
    codes.child('a').update(value, done);
    value.n = 2;
    codes.child('b').update({ n: 1 });
    codes.child('b').remove();
    expect((await codes.get()).val()).toEqual({ a: { at: FUTURE, n: 1 } });
    await expect.poll(() => done.mock.calls).toEqual([[null]]);
    expect(db.get('codes')).toEqual({ a: { at: FUTURE, n: 1 } });
  });

  it('hands an expired record that it replaces to onExpire', async () => {
    const { codes, shelf } = await guarded({ codes: { a: { at: PAST, n: 1 }, b: { at: PAST, n: 2 } } });
    const heard = [];
    shelf.onExpire('codes', (records) => void heard.push(...records.map(({ data }) => data.n)));
    await codes.child('a').set({ n: 3 });
    await codes.child('b').remove();
    await shelf.sweep();
    expect(heard.sort()).toEqual([1, 2]);
  });

  it('with cleanOnWrite removes expired codes, and none of 150 live ones', async () => {
    const data = { codes: { ...many(150, 'live', () => ({ at: FUTURE })), old: { at: PAST } } };
    const { codes, keys } = await guarded(data, { cleanOnWrite: true });
    const { key } = await codes.push({ code: 1 });
    expect(keys('codes')).toEqual([key, ...Object.keys(many(150, 'live', () => 1)).sort()]);
  });

  it('updates a live record under a push id, and cannot revive an expired one', async () => {
    const [old, live] = [pushId(PAST), pushId(NOW)];
    const data = { logs: { [old]: { text: 'old' }, [live]: { text: 'live' } } };
    const { shelf, client } = await setting({ logs: { since: '$key', keep: '1h' } }, { data });
    const logs = shelf.guard(client.ref('logs'));
    await logs.update({ [`${old}/seen`]: true, [`${live}/seen`]: true });
    expect((await logs.get()).val()).toEqual({ [live]: { text: 'live', seen: true } });
    await expect(logs.child('named').set({ text: 'x' })).rejects.toThrow(/would never expire/);
  });

  it("makes push ids by the database's clock, in order", async () => {
    const { shelf, client, db, keys } = await setting({ logs: { since: '$key', keep: '1h' } }, { clock: false });
    db.clockOffset = 24 * HOUR;
    const logs = shelf.guard(client.ref('logs'));
    await expect(Promise.resolve(logs.push('too early'))).rejects.toThrow(/clock is wrong/);
    const made = await Promise.all([1, 2, 3, 4].map((n) => logs.push(n)));
    expect(keys('logs')).toEqual(made.map(({ key }) => key));
    expect(readTime(made[0].key, { format: 'pushId' })).toBeGreaterThan(db.now() - HOUR);
  });
});

describe('what cannot keep the promise', () => {
  it('throws, and says why', async () => {
    const { codes, shelf, client } = await guarded();
    expect(() => codes.child('a').onDisconnect().update({ at: FUTURE })).toThrow(/could revive/);
    expect(() => shelf.guard(client.ref('codes').limitToFirst(1))).toThrow(/has a limit already/);
    expect(() => shelf.guard('codes')).toThrow(/takes an instance, a reference or a query/);
    const other = await guarded();
    expect(() => shelf.guard(other.client.ref())).toThrow(/the policies are for/);
    await shelf.update({ days: { partitions: 'logs/{yyyy}', keep: '1d' } });
    await expect(codes.root.child('logs/2020').get()).rejects.toThrow(/partitions/);
    await codes.child('a').onDisconnect().remove();
    await codes.root.child('presence').onDisconnect().set(1);
  });

  it("leaves shelflife's own node alone, and shows it to no transaction", async () => {
    const { codes, db } = await guarded({ '_shelflife/outbox/a': 'owed', other: 1 });
    const { root } = codes;
    const seen = [];
    await root.transaction((current) => seen.push(current) && { count: current?.other ?? 0 });
    expect(seen.at(-1)).toEqual({ other: 1 });
    for (const write of [
      () => root.remove(),
      () => root.set({ other: 2 }),
      () => root.update({ _shelflife: null }),
      () => root.transaction(() => ({ _shelflife: 1 })),
      () => root.child('_shelflife/outbox').transaction(() => null),
    ]) {
      await expect(write()).rejects.toMatchObject({ code: 'UNSUPPORTED' });
    }
    expect(db.get('')).toEqual({ _shelflife: { outbox: { a: 'owed' } }, count: 1 });
  });

  it('is known for every public method of the SDK', async () => {
    const { codes, shelf, client } = await guarded();

    const guards = [shelf.guard(client), codes, codes.orderByKey(), codes.onDisconnect(), await codes.get()];
    const namesOf = (object) =>
      object === Object.prototype
        ? []
        : [...Object.getOwnPropertyNames(object), ...namesOf(Object.getPrototypeOf(object))];
    for (const guard of guards) {
      const plain = unwrap(guard);
      plain.added = () => 'a leak';
      const methods = namesOf(plain).filter((name) => name !== 'constructor' && typeof plain[name] === 'function');
      const isClassified = (name) => !String(guard[name]).includes('does not know');
      expect(methods.filter((name) => !isClassified(name))).toEqual(['added']);
      expect(() => guard.added()).toThrow(/does not know the driver's added\(\)/);
    }
  });
});

describe('a record that never expires', () => {
  const codes = { forever: { n: 1 }, odd: { at: 'soon' } };

  it('gets no deadline from a transaction on it or above it', async () => {
    const made = await guarded({ codes });
    await made.codes.child('forever').transaction((code) => code && { ...code, n: 2 });
    await made.codes.transaction((all) => Object.assign(all ?? {}, { added: { n: 3 } }));
    expect(made.db.get('codes')).toEqual({ ...codes, forever: { n: 2 }, added: { n: 3, at: STAMP } });
  });

  it('gets one from a transaction that makes it match `where`', async () => {
    const made = await guarded({ codes }, { where: { n: 2 } });
    await made.codes.child('forever').transaction((code) => code && { ...code, n: 2 });
    expect(made.db.get('codes/forever')).toEqual({ n: 2, at: STAMP });
  });

  it("gets none when the field's parent is replaced", async () => {
    const made = await guarded({ codes }, { expireAt: 'meta.at' });
    await made.codes.update({ 'forever/meta': { by: 'a' }, 'added/meta': { by: 'a' } });
    expect(made.db.get('codes/forever')).toEqual({ n: 1, meta: { by: 'a' } });
    expect(made.db.get('codes/added')).toEqual({ meta: { by: 'a', at: STAMP } });
  });
});
