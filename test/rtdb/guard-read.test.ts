import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { childrenOf } from '../../src/stores/rtdb/rtdb-values.ts';
import { FUTURE, many, NOW, PAST, pushId, setting, trafficOf } from './setting.ts';

const POLICIES = {
  codes: { expireAt: 'at', where: { hold: { $ne: true } } },
  chat: { collection: 'messages/$room', since: '$key', keep: '1h' },
};
const keysIn = (snapshot) => childrenOf(snapshot).map(({ key }) => key);

async function guarded(data) {
  const made = await setting(POLICIES, { data });
  /** Resolves once the application's connection has heard all that the server did before. */
  const settled = async () => [await made.client.ref('nothing').get(), await made.client.ref('nothing').get()];
  return { ...made, settled, root: made.shelf.guard(made.client.ref()) };
}

function record(query, type) {
  const events = [];
  query.on(
    type,
    (snapshot, previous) => void events.push(type === 'value' ? snapshot.val() : `${snapshot.key}<${previous}`),
  );
  return events;
}

describe('a guarded read', () => {
  const data = {
    codes: { old: { at: PAST, code: 1 }, live: { at: FUTURE, code: 2 }, held: { at: PAST, hold: true } },
    messages: { quiet: { [pushId(PAST)]: 'old' }, busy: { [pushId(PAST)]: 'old', [pushId(NOW)]: 'new' } },
    other: { at: PAST },
  };

  it("leaves out shelflife's own node, which holds copies of expired records", async () => {
    const { root, db, settled } = await guarded({ '_shelflife/outbox/a': 'secret', other: 1 });
    const [values, added] = [record(root, 'value'), record(root, 'child_added')];
    expect((await root.get()).val()).toEqual({ other: 1 });
    expect((await root.orderByKey().limitToFirst(1).get()).val()).toEqual({ other: 1 });
    expect((await root.child('_shelflife/outbox').get()).exists()).toBe(false);
    db.set('_shelflife/outbox/b', 'secret');
    await settled();
    expect([values, added]).toEqual([[{ other: 1 }], ['other<null']]);
  });

  it.each(['get', 'once'])('hides expired records at, above and below their path: %s', async (method) => {
    const { root } = await guarded(data);
    const read = async (query) => (await (method === 'get' ? query.get() : query.once('value'))).val();
    const { old: _, ...codes } = data.codes;
    expect(await read(root)).toEqual({ codes, messages: { busy: { [pushId(NOW)]: 'new' } }, other: data.other });
    for (const path of [
      'codes/old',
      'codes/old/code',
      'codes/old/at',
      'messages/quiet',
      `messages/busy/${pushId(PAST)}`,
    ]) {
      expect(await read(root.child(path))).toBeNull();
    }
    expect(await read(root.child('codes/old').orderByKey().startAt('c'))).toBeNull();
    expect(await read(root.child('codes/live/code'))).toBe(2);
    expect(await read(root.child('codes/held/at'))).toBe(PAST);
  });

  it('hides them in every method of a snapshot, and in what is reached from it', async () => {
    const { root, shelf, client } = await guarded(data);
    const codes = await root.child('codes').get();
    expect([codes.numChildren(), keysIn(codes), codes.hasChild('old'), codes.hasChild('old/code')]).toEqual([
      2,
      ['held', 'live'],
      false,
      false,
    ]);
    expect(JSON.stringify([codes, codes.exportVal()])).not.toContain('"old"');
    const old = codes.child('old');
    expect([old.exists(), old.hasChildren(), old.val(), old.child('code').val(), old.key]).toEqual([
      false,
      false,
      null,
      null,
      'old',
    ]);

    const live = codes.child('live').ref;
    const database = shelf.guard(client);
    const ways = [
      old.ref,
      live.parent.child('old'),
      live.root.child('codes/old'),
      live.limitToLast(1).ref.parent.child('old'),
      live.database.ref('codes/old'),
      database.ref(old.ref),
      database.refFromURL(old.ref.toString()),
      shelf.guard(old.ref),
      (await live.parent.push()).parent.child('old'),
    ];
    for (const way of ways) expect((await way.get()).exists()).toBe(false);
    expect(live.isEqual(root.child('codes/live')) && client.ref('codes/live').isEqual(live)).toBe(true);
  });

  it('reads one field of a large record without the rest', async () => {
    const { root, db } = await guarded({ codes: { big: { at: FUTURE, code: 1, text: 'x'.repeat(100_000) } } });
    expect(await trafficOf(db, () => root.child('codes/big/code').get())).toBeLessThan(2000);
  });

  it('gives what the same query gives on the live records alone', async () => {
    const { root, db, client, create } = await guarded({});
    await Promise.all([create('codes', ['n']), create('copy', ['n'])]);
    const one = fc.record({ at: fc.constantFrom(PAST, PAST, NOW, NOW + 1), n: fc.nat(5) });
    const limit = fc.tuple(fc.constantFrom('limitToFirst', 'limitToLast'), fc.integer({ min: 1, max: 6 }));
    await fc.assert(
      fc.asyncProperty(
        fc.array(one, { maxLength: 30, size: 'max' }),
        limit,
        fc.nat(3),
        async (records, [end, count], start) => {
          db.set('codes', records);
          db.set(
            'copy',
            records.map((each) => (each.at > NOW ? each : null)),
          );
          const ask = (node) => node.orderByChild('n')[end](count).startAt(start).get();
          const [ours, theirs] = await Promise.all([ask(root.child('codes')), ask(client.ref('copy'))]);
          expect([ours.val(), keysIn(ours), ours.exists()]).toEqual([theirs.val(), keysIn(theirs), theirs.exists()]);
        },
      ),
      { seed: 2, numRuns: 150 },
    );
  });
});

describe('a guarded listener', () => {
  it('reports the removal at the deadline, and nothing when the worker gets there', async () => {
    const codes = { a: { at: PAST }, b: { at: NOW + 1000 }, c: { at: FUTURE } };
    const { root, clock, sweep, settled } = await guarded({ codes });
    const [values, added, removed] = ['value', 'child_added', 'child_removed'].map((type) =>
      record(root.child('codes'), type),
    );
    const [one, part] = ['codes/b', 'codes/b/at'].map((path) => record(root.child(path), 'value'));
    await expect.poll(() => [added, part]).toEqual([['b<null', 'c<b'], [NOW + 1000]]);
    clock.advance('1s');
    await expect.poll(() => removed).toEqual(['b<undefined']);
    expect((await sweep()).removed).toBe(2);
    await settled();
    expect(values).toEqual([{ b: codes.b, c: codes.c }, { c: codes.c }]);
    expect([added, removed, one, part]).toEqual([
      ['b<null', 'c<b'],
      ['b<undefined'],
      [codes.b, null],
      [NOW + 1000, null],
    ]);
  });

  it('never shows part of an expired record while that is removed or replaced', async () => {
    const { root, db, settled } = await guarded({
      codes: { a: { at: PAST, code: 'secret' }, b: { at: PAST, code: 'secret' } },
    });
    const [a, b] = ['a', 'b'].map((key) => record(root.child(`codes/${key}/code`), 'value'));
    await expect.poll(() => [a, b]).toEqual([[null], [null]]);
    db.set('codes', { b: { at: FUTURE, code: 'new' } });
    await expect.poll(() => b).toEqual([null, 'new']);
    await settled();
    expect(a).toEqual([null]);
  });

  it('keeps its page full', async () => {
    const codes = many(40, '', (n) => ({ at: n < 20 ? PAST : n < 35 ? NOW + 1 : FUTURE }));
    const { root, clock } = await guarded({ codes });
    const page = root.child('codes').orderByKey().limitToFirst(2);
    const [added, removed] = [record(page, 'child_added'), record(page, 'child_removed')];
    await expect.poll(() => added).toEqual(['20<null', '21<20']);
    clock.advance(1);
    await expect
      .poll(() => [added.slice(2), removed])
      .toEqual([
        ['35<null', '36<35'],
        ['20<undefined', '21<undefined'],
      ]);
  });

  it('reports a parent as changed, then as removed, while its records expire', async () => {
    const { root, clock } = await guarded({ messages: { room: { [pushId(PAST + 1)]: 'a', [pushId(PAST + 2)]: 'b' } } });
    const [added, changed, removed] = ['added', 'changed', 'removed'].map((type) =>
      record(root.child('messages'), `child_${type}`),
    );
    await expect.poll(() => added).toHaveLength(1);
    clock.advance(1);
    await expect.poll(() => [changed, removed]).toEqual([['room<null'], []]);
    clock.advance(1);
    await expect.poll(() => [changed, removed]).toEqual([['room<null'], ['room<undefined']]);
  });

  it('gives the events that the SDK gives on the live records alone', async () => {
    const { root, db, client, create, settled } = await guarded({});
    await Promise.all([create('codes', ['n']), create('copy', ['n'])]);
    const value = fc.option(fc.record({ at: fc.constantFrom(PAST, FUTURE, FUTURE), n: fc.nat(4), text: fc.nat(1) }));
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.tuple(fc.constantFrom(...'abcde'), value), { maxLength: 20, size: 'max' }),
        fc.option(fc.integer({ min: 1, max: 3 })),
        async (writes, limit) => {
          const nodes = [root.child('codes'), client.ref('copy')];
          const [ours, theirs] = nodes.map((node) => {
            const query = limit ? node.orderByChild('n').limitToLast(limit) : node.orderByChild('n');
            return ['value', 'child_added', 'child_removed', 'child_changed', 'child_moved'].map((type) =>
              record(query, type),
            );
          });
          await settled();
          for (const [key, each] of writes) {
            db.set(`codes/${key}`, each);
            db.set(`copy/${key}`, each?.at === FUTURE ? each : null);
            await settled();
          }
          for (const node of nodes) node.off();
          db.set('', null);
          expect(ours).toEqual(theirs);
        },
      ),
      { seed: 3, numRuns: 40 },
    );
  });

  it('follows a change of policy', async () => {
    const { root, shelf } = await guarded({ messages: { room: { [pushId(PAST + 1000)]: 'a' } } });
    const values = record(root.child('messages/room'), 'value');
    await expect.poll(() => values).toHaveLength(1);
    await shelf.update({ chat: { ...POLICIES.chat, keep: '1m' } });
    await expect.poll(() => values.at(-1)).toBeNull();
  });

  it('ends on off() from any guarded handle, after once(), and when the shelf closes', async () => {
    const { root, shelf, client, db } = await guarded({ codes: { a: { at: PAST }, b: { at: FUTURE } } });
    expect((await root.child('codes').once('child_added')).key).toBe('b');
    const [context, heard, cancelled] = [{}, vi.fn(), vi.fn()];
    root.child('codes').limitToFirst(1).on('value', heard, context);
    await expect.poll(() => heard.mock.contexts[0]).toBe(context);
    shelf.guard(client.ref('codes')).off('value', heard, context);
    await expect.poll(() => db.listeners.size).toBe(0);

    root.child('codes').on('value', heard, cancelled);
    await shelf.close();
    expect(cancelled.mock.calls).toMatchObject([[{ code: 'CLOSED' }]]);
  });
});
