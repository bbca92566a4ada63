import { expect, it } from 'vitest';
import { ShelflifeError } from '../../src/index.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { harness } from '../support/sqlite-harness.ts';

const keeping = (keep, more) => ({ logs: { since: 'at', keep, ...more } });
const stateOf = (shelf) => shelf.seen.state.at(-1)?.state;

async function withDayOld(count) {
  const db = await arena(harness);
  await db.seed('logs', { ...many(count, 'r', (n) => ({ at: db.at(-DAY - n) })), live: { at: db.at(0) } });
  return db;
}

/** `target`, with some of its methods replaced. */
const patched = (target, own) => new Proxy(target, { get: (_, key) => own[key] ?? target[key]?.bind(target) });

it.each([
  ['update', (shelf) => shelf.update(keeping('30d'), { approve: true })],
  ['sweep', (shelf) => shelf.sweep({ approve: true })],
  ['start', (shelf) => shelf.start({ approve: true })],
])('does not stretch the approval of %s over an edit that follows at once', async (_, approving) => {
  const db = await withDayOld(150);
  const shelf = db.shelf(keeping('7d'));
  const [, [edit]] = await Promise.all([approving(shelf), shelf.update(keeping('1h'))]);
  expect([edit.state, (await shelf.sweep()).policies[0].state]).toEqual(['held', 'held']);
  expect(await db.ids('logs')).toHaveLength(151);
});

it('ends a sweep by a policy that has been dropped', async () => {
  const db = await withDayOld(100);
  const tuning = { ...db.store.tuning, firstStep: 10, largestStep: 10 };
  const shelf = db.shelf(keeping('1h'), { store: { tuning } });
  shelf.on('removed', () => shelf.update({}, { replace: true }));
  expect((await shelf.sweep()).policies[0]).toMatchObject({ state: 'stopped', removed: 10, left: 90 });
});

it('stops deleting by the old form while the brake is still judging the edit', async () => {
  const db = await withDayOld(0);
  let judge = (_?: unknown) => {};
  const judged = new Promise((resolve) => {
    judge = resolve;
  });
  const sweeper = (policy) => patched(db.store.sweeper(policy), policy.keep > DAY ? { check: () => judged } : {});
  const shelf = db.shelf(keeping('1h'), { store: { sweeper } });
  await shelf.start();
  await expect.poll(() => shelf.seen.lease).toMatchObject([{ held: true }]);
  const updated = shelf.update(keeping('30d'));
  await db.put('logs', { spared: { at: db.at(-DAY) }, ancient: { at: db.at(-90 * DAY) } });
  await expect.poll(() => shelf.seen.lease).toMatchObject([{ held: true }, { held: false }]);
  judge();
  await updated;
  await expect.poll(() => db.ids('logs')).toEqual(['live', 'spared']);
});

it('takes an approval from a second call of start', async () => {
  const db = await withDayOld(150);
  const shelf = db.shelf(keeping('1h'));
  await shelf.start();
  await shelf.start({ approve: [shelf.seen.state[0].hold.fingerprint] });
  await expect.poll(() => db.ids('logs')).toEqual(['live']);
});

it('leaves no heartbeat behind when it fails to start', async () => {
  const db = await withDayOld(0);
  const state = patched(db.store.state, { list: () => Promise.reject(new ShelflifeError('PERMISSION', 'No.')) });
  await expect(db.shelf(keeping('1h'), { store: { state } }).start()).rejects.toThrow('No.');
  expect((await db.store.state.list('live:worker:')).size).toBe(0);
});

it('goes on after a pause so short that only a step saw it', async () => {
  const db = await withDayOld(0);
  let blip = false;
  async function get(key) {
    const text = await db.store.state.get(key);
    if (!blip || key !== 'live:policy:logs') return text;
    blip = false;
    return text.replace('"approved"', '"paused":true,"approved"');
  }
  const shelf = db.shelf(keeping('1h'), { store: { state: patched(db.store.state, { get }) } });
  await shelf.start();
  await expect.poll(async () => (await shelf.status()).policies[0].lastSuccess).toBeDefined();
  const states = [];
  shelf.on('state', ({ state }) => states.push(state));
  await new Promise((resolve) => shelf.on('pulse', resolve));
  blip = true;
  await db.put('logs', { old: { at: db.at(-DAY) } });
  await expect.poll(() => db.ids('logs')).toEqual(['live']);
  expect([states[0], stateOf(shelf)]).toEqual(['paused', 'active']);
});
