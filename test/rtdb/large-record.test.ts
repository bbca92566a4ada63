import { describe, expect, it } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { RtdbConnection } from '../../src/stores/rtdb/rtdb-connection.ts';
import { removeInPieces } from '../../src/stores/rtdb/rtdb-pieces.ts';
import { manualClock } from '../../src/testing/index.ts';
import { toJson } from '../servers/rtdb/nodes.js';
import { atRequest, FUTURE, many, PAST, pushId, setting, trafficOf } from './setting.ts';

const board = (expiresAt) => ({
  expiresAt,
  kind: 'draft',
  cards: many(150, 'c', (at) => ({ text: `card ${at} ${'😀'.repeat(200)}`, done: false })),
  order: Array.from({ length: 100 }, (_, at) => at),
});
const isPiece = ({ kind, path }) => kind === 'write' && path.startsWith('boards/big/');

async function large() {
  const data = { boards: { big: board(PAST), live: board(FUTURE) } };
  const made = await setting({ boards: { expireAt: 'expiresAt', where: { kind: 'draft' } } }, { data });
  made.db.limits.write = 100;
  const leftovers = () => made.keys('_shelflife').filter((key) => key !== 'state');
  /** Refuses all writes from the 60th piece on, as a process that dies there makes none. */
  async function interrupt() {
    let pieces = 0;
    made.db.intercept = (request) => {
      pieces += Number(isPiece(request));
      return pieces >= 60 && request.kind === 'write' ? 'permission_denied' : undefined;
    };
    expect((await made.sweep()).state).toBe('failed');
    made.db.intercept = undefined;
    made.server.disconnect();
    await expect.poll(leftovers).toEqual(['claims', 'pieces']);
    expect(made.db.get('boards/big')).not.toEqual(board(PAST));
  }
  return { ...made, leftovers, interrupt };
}

describe('a record that is too big for one write', () => {
  it('goes in pieces, and leaves nothing behind', async () => {
    const { sweep, db, leftovers } = await large();
    expect(await sweep()).toMatchObject({ state: 'done', removed: 1 });
    expect(db.get('boards')).toEqual({ live: board(FUTURE) });
    expect(leftovers()).toEqual([]);
  });

  it.each([1, 2, 60, 120])('is whole after a renewal that comes before piece %i', async (nth) => {
    const { sweep, db, leftovers } = await large();
    atRequest(db, isPiece, () => db.set('boards/big/expiresAt', FUTURE), nth);
    expect(await sweep()).toMatchObject({ state: 'done', removed: 0 });
    expect(db.get('boards/big')).toEqual(board(FUTURE));
    expect(leftovers()).toEqual([]);
  });

  it.each([60, 151])('has its priorities and __proto__ back after a renewal before piece %i', async (nth) => {
    const { sweep, db } = await large();
    const ranked = board(PAST);
    for (const [at, card] of Object.values(ranked.cards).entries()) card['.priority'] = at;
    ranked.cards.c1 = JSON.parse('{ "text": "odd", "__proto__": { "kept": true } }');
    db.set('boards/big', { ...ranked, cards: { ...ranked.cards, '.priority': 'top' } });
    const read = () => toJson(db.root.get('boards').get('big').get('cards'));
    const before = read();
    const isCard = (request) => isPiece(request) && request.path !== 'boards/big/cards';
    atRequest(db, isCard, () => db.set('boards/big/expiresAt', FUTURE), nth);
    expect(await sweep()).toMatchObject({ state: 'done', removed: 0 });
    expect(read()).toEqual(before);
    expect(Object.keys(read().c1).sort()).toEqual(['__proto__', 'text']);
  });

  it('keeps a write to a piece that is being removed, or put back', async () => {
    const { sweep, db, leftovers } = await large();
    const expected = board(FUTURE);
    [expected.cards.c9.text, expected.cards.c0.text] = ['while it goes', 'while it comes back'];
    db.intercept = ({ kind, via, path }) => {
      if (kind !== 'write') return;
      if (via === 'socket' && path === 'boards/big/cards/c9') {
        db.set('boards/big/cards/c9/text', 'while it goes');
        db.set('boards/big/expiresAt', FUTURE);
      }
      if (via === 'rest' && path === 'boards/big/cards/c0') db.set('boards/big/cards/c0/text', 'while it comes back');
    };
    expect(await sweep()).toMatchObject({ state: 'done', removed: 0 });
    expect(db.get('boards/big')).toEqual(expected);
    expect(leftovers()).toEqual([]);
  });

  it('takes nothing from a new record that replaces it in mid-removal, though they have equal pieces', async () => {
    const { sweep, db } = await large();
    const fresh = { expiresAt: FUTURE, cards: { c20: board(PAST).cards.c20 } };
    atRequest(
      db,
      (request) => isPiece(request) && request.path.endsWith('/c20'),
      () => db.set('boards/big', fresh),
    );
    await sweep();
    expect(db.get('boards/big')).toEqual(fresh);
  });

  it('is finished by the next sweep, and hidden until then', async () => {
    const { sweep, shelf, client, db, leftovers, interrupt } = await large();
    await interrupt();
    expect((await shelf.guard(client.ref('boards/big')).get()).exists()).toBe(false);
    expect(await sweep()).toMatchObject({ state: 'done', removed: 1 });
    expect(db.get('boards')).toEqual({ live: board(FUTURE) });
    expect(leftovers()).toEqual([]);
  });

  it.each(['sweep', 'start'])('is put back together by %s if it is held after an interruption', async (how) => {
    const { shelf, db, leftovers, interrupt } = await large();
    await interrupt();
    db.set('boards/big/kind', 'evidence');
    db.set('boards/big/cards/c0/text', 'newer');
    await shelf[how]();
    await expect.poll(leftovers).toEqual([]);
    const expected = { ...board(PAST), kind: 'evidence' };
    expected.cards.c0.text = 'newer';
    expect(db.get('boards/big')).toEqual(expected);
  });

  it('gives none of its pieces to a new record with its key', async () => {
    const { sweep, db, leftovers, interrupt } = await large();
    await interrupt();
    db.set('boards/big', { expiresAt: FUTURE, kind: 'draft' });
    await sweep();
    expect(db.get('boards/big')).toEqual({ expiresAt: FUTURE, kind: 'draft' });
    expect(leftovers()).toEqual([]);
  });

  it('is removed once by overlapping sweeps', async () => {
    const { sweep, db, leftovers, server } = await large();
    const policies = { boards: { expireAt: 'expiresAt', where: { kind: 'draft' } } };
    const other = shelflife({ store: server.url, policies, clock: manualClock(PAST) });
    const [one, two] = await Promise.all([sweep(), other.sweep()]);
    await other.close();
    expect(one.removed + two.removed).toBe(1);
    expect(db.get('boards')).toEqual({ live: board(FUTURE) });
    expect(leftovers()).toEqual([]);
  });
});

it('removes a large record in pieces by its push id, and hands it whole to onExpire', async () => {
  const data = { boards: { [pushId(PAST)]: board(1), [pushId(FUTURE)]: board(2) } };
  const { shelf, sweep, db } = await setting({ boards: { since: '$key', keep: '1m' } }, { data });
  db.limits.write = 100;
  const heard = [];
  shelf.onExpire('boards', (records) => void heard.push(...records.map((record) => record.data)));
  expect(await sweep()).toMatchObject({ state: 'done', removed: 1 });
  expect(db.get('boards')).toEqual({ [pushId(FUTURE)]: board(2) });
  expect(heard).toEqual([board(1)]);
});

it('removes a whole node in pieces without downloading it', async () => {
  const day = many(3, 'h', () => many(400, 'e', () => ({ text: 'x'.repeat(1000) })));
  const { db, server } = await setting({ other: { expireAt: 'at' } }, { data: { logs: { old: day, new: 1 } } });
  db.limits.write = 6000;
  const bytes = await trafficOf(db, () => removeInPieces(new RtdbConnection(new URL(server.url), {}), 'logs/old'));
  expect(db.get('logs')).toEqual({ new: 1 });
  expect(bytes).toBeLessThan(100_000);
});
