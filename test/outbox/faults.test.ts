import { ClientSession } from 'mongodb';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { manualClock } from '../../src/testing/index.ts';
import { tempDir } from '../support/command.ts';
import { startStandalone } from '../support/mongod.js';
import { openFixture, harness as replicaSet } from '../support/mongodb-harness.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';
import { stores } from '../support/stores.ts';
import { survivesKills } from './killing.ts';
import { archived, collect, depthOf, EMPTY, idsOf, onceAt, standaloneHarness, withPoints } from './setting.ts';

const standalone = standaloneHarness();
const byIntent = [standalone, ...stores.filter(({ name }) => name === 'rtdb')];
const unique = (list) => [...new Set(list)].sort();

/** Store parts that die at the first point for which `fatal` holds: from then on, every stage fails. */
function dying(store, fatal) {
  const life = { passed: [], died: undefined };
  const numbered = (name) => {
    life.passed.push(`${name} ${life.passed.filter((one) => one.startsWith(name)).length + 1}`);
    return life.passed.at(-1);
  };
  const point = (name) => {
    if (!life.died && fatal(name, numbered(name))) life.died = life.passed.at(-1);
    if (life.died) throw new Error('killed');
  };
  return { life, point, store: withPoints(store, point) };
}

describe.each([...stores, standalone])('$name', (harness) => {
  it('loses no record and invents no event, wherever it dies', async () => {
    const db = await arena(harness);
    const dir = tempDir();

    async function dieAt(fatal, place) {
      const [boards, cards] = [`boards${place}`, `cards${place}`];
      await db.seed(boards, { old: { at: db.at(-DAY) }, renewed: { at: db.at(-DAY) }, live: { at: db.at(DAY) } });
      const parents = { a: 'old', b: 'old', c: 'renewed', d: 'live' };
      await db.seed(cards, Object.fromEntries(Object.entries(parents).map(([id, board]) => [id, { board }])), [
        'board',
      ]);
      const policies = {
        [boards]: { expireAt: 'at', archive: { dir }, cascade: [{ collection: cards, foreignKey: 'board' }] },
      };
      const events = [];
      const { life, point, store } = dying(db.store, (_, at) => at === fatal);
      const first = db.shelf(policies, { store });
      const stop = new AbortController();
      first.on('failure', () => stop.abort());
      first.onExpire(boards, (records) => {
        point('before handler');
        events.push(...records);
        point('after handler');
      });
      await first.sweep({ signal: stop.signal });
      await first.close();

      const survived = (await db.ids(boards)).includes('renewed');
      if (survived) await db.update(boards, 'renewed', { at: db.at(DAY) });
      const second = db.shelf(policies);
      second.onExpire(boards, (records) => void events.push(...records));
      const where = `died ${life.died}`;
      expect((await second.sweep()).policies[0].error, where).toBeUndefined();

      // Only the Realtime Database cannot tell a record renewed after an intent from a new one, and it says so.
      const sure = events.filter(
        ({ id, uncertain }) => !(harness.name === 'rtdb' && uncertain && survived && id === 'renewed'),
      );
      const gone = survived ? ['old'] : ['old', 'renewed'];
      expect(unique(idsOf(sure)), where).toEqual(gone);
      expect(unique(sure.map(({ eventId }) => eventId)).length, where).toBe(gone.length);
      expect(await db.ids(boards), where).toEqual(survived ? ['live', 'renewed'] : ['live']);
      expect(await db.ids(cards), where).toEqual(survived ? ['c', 'd'] : ['d']);
      expect(idsOf(archived(dir, boards)), where).toEqual(expect.arrayContaining([...gone, 'a', 'b']));
      expect(await depthOf(second), where).toEqual(EMPTY);
      return life;
    }

    const { passed } = await dieAt('nowhere', 999);
    expect(passed).toEqual(expect.arrayContaining(['after id check 1', 'after handler 1', 'after drop 2']));
    const lives = await Promise.all(passed.map(dieAt));
    // A transaction that was retried, or a slow delivery's heartbeat, does not come in every run.
    expect(lives.filter(({ died }) => died).length).toBeGreaterThanOrEqual(18);
  }, 120_000);

  it('spares a record that is renewed between the pick and the delete: no event, no cascade', async () => {
    const db = await arena(harness);
    await db.seed('sessions', { renewed: { at: db.at(-DAY) }, old: { at: db.at(-DAY) } });
    await db.seed('carts', { kept: { session: 'renewed' }, gone: { session: 'old' } }, ['session']);
    const point = onceAt('before delete', () => db.update('sessions', 'renewed', { at: db.at(DAY) }));
    const parts = atLastMoment(harness, db, () => point());
    const policies = { sessions: { expireAt: 'at', cascade: [{ collection: 'carts', foreignKey: 'session' }] } };
    const shelf = db.shelf(policies, { store: parts ?? withPoints(db.store, point) });
    const events = collect(shelf, 'sessions');
    expect(await shelf.sweep()).toMatchObject({ ok: true, removed: 1 });
    expect(events).toMatchObject([{ id: 'old', uncertain: false }]);
    expect([await db.ids('sessions'), await db.ids('carts')]).toEqual([['renewed'], ['kept']]);
  });
});

/** On a store with transactions, has `act` run after the records are picked and before they are deleted. */
function atLastMoment(harness, db, act) {
  if (harness.name === 'firestore') {
    db.database.intercept('Commit', act, { when: ({ writes }) => writes.some((write) => /old$/.test(write.delete)) });
  } else if (harness.name === 'mongodb') {
    const [prototype, name] = [Object.getPrototypeOf(db.client.collection('sessions')), 'deleteMany'];
    const deleteMany = prototype[name];
    vi.spyOn(prototype, name).mockImplementationOnce(async function (...args) {
      await act();
      return deleteMany.apply(this, args);
    });
  } else if (harness.name === 'sqlite') {
    // Picking and deleting are one transaction, so the last moment is just before it.
    const outbox = async () => {
      const real = await db.store.outbox();
      return { ...real, remover: (...args) => act().then(() => real.remover(...args)) };
    };
    return { outbox };
  }
  return undefined;
}

// test/slow has many more kills, on every store.
it.each([sqlite, standalone])(
  '$name: delivers each board and removes its cards after a real process is killed',
  (harness) => survivesKills(harness, 2, 6),
);

describe.each(byIntent)('intents on $name', (harness) => {
  const CODES = { codes: { expireAt: 'at' } };

  async function crashed(at, records) {
    const db = await arena(harness);
    await db.seed('codes', records(db));
    const shelf = db.shelf(CODES, { store: dying(db.store, (name) => name === at).store });
    collect(shelf, 'codes');
    await shelf.sweep();
    return db;
  }

  it('delivers a record whose id was taken by a new one before the crash was settled', async () => {
    const db = await crashed('after delete', (db) => ({ a: { at: db.at(-DAY), n: 1 } }));
    await db.put('codes', { a: { at: db.at(DAY), n: 2 } });
    const shelf = db.shelf(CODES);
    const events = collect(shelf, 'codes');
    await shelf.sweep();
    expect(events).toMatchObject([{ id: 'a', uncertain: true, data: { n: 1 } }]);
    expect(await db.all('codes')).toMatchObject({ a: { n: 2 } });
  });

  it('neither deletes nor delivers what a longer policy now keeps, and lets go of the intent in time', async () => {
    const db = await crashed('before delete', (db) => ({ a: { at: db.at(-DAY) } }));
    const clock = manualClock();
    const shelf = db.shelf({ codes: { since: 'at', keep: '7d' } }, { clock });
    const events = collect(shelf, 'codes');
    await shelf.sweep();
    expect(await depthOf(shelf)).toEqual({ waiting: 1, parked: 0 });
    clock.advance('11m');
    await shelf.sweep();
    expect([events, await db.ids('codes'), await depthOf(shelf)]).toEqual([[], ['a'], EMPTY]);
  });

  it('keeps the intent of a stalled mover, which then deletes and dies', async () => {
    const db = await arena(harness);
    await db.seed('codes', { a: { at: db.at(-DAY) } });
    // For this one nothing is expired yet, so it only settles.
    const other = db.shelf(CODES, { clock: manualClock(Date.now() - 2 * DAY) });
    const events = collect(other, 'codes');
    const { point } = dying(db.store, (name) => name === 'after delete');
    const stalling = withPoints(db.store, (name) => (name === 'before delete' ? other.sweep() : point(name)));
    await other.sweep();
    await db.shelf(CODES, { store: stalling }).sweep();
    expect([await db.ids('codes'), events]).toEqual([[], []]);
    await other.sweep();
    expect(idsOf(events)).toEqual(['a']);
  });

  it('delivers the version that was removed, not the one that was first read', async () => {
    const db = await arena(harness);
    await db.seed(
      'codes',
      many(3, 'r', () => ({ at: db.at(-DAY), n: 1.25 })),
    );
    const point = onceAt('before delete', () => db.update('codes', 'r1', { n: 1.5 }));
    const shelf = db.shelf(CODES, { store: withPoints(db.store, point) });
    const events = collect(shelf, 'codes');
    await shelf.sweep();
    await shelf.sweep();
    expect(events.map(({ id, data }) => `${id} ${data.n}`).sort()).toEqual(['r0 1.25', 'r1 1.5', 'r2 1.25']);
  });
});

it('ends the open transaction of a dead process on a replica set', async () => {
  const db = await arena(replicaSet);
  await db.seed('codes', { a: { at: db.at(-DAY) }, live: { at: db.at(DAY) } });
  let revive: () => void;
  const stalled = new Promise((resolve) => {
    vi.spyOn(ClientSession.prototype, 'commitTransaction').mockImplementationOnce(function () {
      resolve(undefined);
      return new Promise((go) => {
        revive = go;
      }).then(() => this.commitTransaction());
    });
  });
  const [dead, next] = [0, 1].map(() => db.shelf({ codes: { expireAt: 'at' } }));
  const lists = [collect(dead, 'codes'), collect(next, 'codes')];
  const stuck = dead.sweep();
  await stalled;
  expect(await next.sweep().finally(revive)).toMatchObject({ ok: true, removed: 1 });
  expect(await stuck).toMatchObject({ ok: true, removed: 0 });
  expect([lists.map(idsOf), await db.ids('codes'), await db.ids('_shelflife_outbox')]).toEqual([
    [[], ['a']],
    ['live'],
    [],
  ]);
});

describe('a standalone MongoDB', () => {
  it('removes documents that cannot be sent back as they are', async () => {
    const db = await arena(standalone);
    const at = new Date(Date.now() - DAY);
    const scores = new Map([
      ['10', 1],
      ['2', 2],
    ]);
    const big = 'x'.repeat(2 ** 24 - 100);
    await db.client
      .collection('codes')
      .insertMany([{ _id: 'order', at, scores }, { _id: 'big', at, big }, { _id: 'live' }]);
    await db.client.createCollection('clustered', { clusteredIndex: { key: { _id: 1 }, unique: true } });
    await db.put('clustered', { old: { at }, live: { at: db.at(DAY) } });
    const shelf = db.shelf({ codes: { expireAt: 'at' }, clustered: { expireAt: 'at' } });
    const [events, clustered] = [collect(shelf, 'codes'), collect(shelf, 'clustered')];
    expect((await shelf.sweep()).policies).toMatchObject([{ removed: 2 }, { removed: 1 }]);
    expect([idsOf(events), await db.ids('codes')]).toEqual([['big', 'order'], ['live']]);
    expect(clustered.map(({ data }) => data)).toEqual([{ _id: 'old', at }]);
  });

  it('delivers a document whose id and record id went to a new one after a restart', async () => {
    const server = await startStandalone();
    onTestFinished(() => server.close());
    const db = await arena({ open: () => openFixture(server.url) });
    const codes = db.client.collection('codes');
    const recordId = async () => (await codes.findOne({}, { showRecordId: true })).$recordId;
    await db.seed('codes', { a: { at: db.at(-DAY), n: 1 } });
    const before = await recordId();
    const policies = { codes: { expireAt: 'at' } };
    const killed = db.shelf(policies, { store: dying(db.store, (name) => name === 'after delete').store });
    collect(killed, 'codes');
    await killed.sweep();
    await server.nodes[0].restart();
    await db.put('codes', { a: { at: db.at(DAY), n: 2 } });
    expect(await recordId()).toEqual(before);

    const shelf = db.shelf(policies);
    const events = collect(shelf, 'codes');
    await shelf.sweep();
    expect(events).toMatchObject([{ id: 'a', uncertain: true, data: { n: 1 } }]);
  }, 120_000);

  it('delivers the expired document that a guarded insert replaces', async () => {
    const db = await arena(standalone);
    await db.seed('codes', { a: { at: db.at(-DAY), n: 1 } });
    const shelf = db.shelf({ codes: { expireAt: 'at' } });
    const events = collect(shelf, 'codes');
    await shelf.guard(db.client.collection('codes')).insertOne({ _id: 'a', at: db.at(DAY), n: 2 });
    await shelf.sweep();
    expect(events).toMatchObject([{ id: 'a', uncertain: false, data: { n: 1 } }]);
    expect(await db.all('codes')).toMatchObject({ a: { n: 2 } });
  });
});
