import { describe, expect, it, onTestFinished } from 'vitest';
import { FUTURE, HOUR, many, NOW, PAST, pushId, setting, trafficOf } from './setting.ts';

const iso = (time) => new Date(time).toISOString();
const ROOMS = { chat: { collection: 'messages/$room', expireAt: 'at' } };

describe('earliest, while it is watched', () => {
  it.each([
    ['numbers', { expireAt: 'at' }, many(50, 'r', () => ({ at: FUTURE }))],
    ['push ids', { since: '$key', keep: '1h' }, { [pushId(NOW)]: 1 }],
    ['text', { expireAt: 'at', format: 'iso' }, many(900, 'r', (n) => ({ at: iso(FUTURE + n) }))],
    ['a few held records', { expireAt: 'at', where: { hold: null } }, many(30, 'r', () => ({ at: PAST, hold: 1 }))],
    ['many held records', { expireAt: 'at', where: { hold: null } }, many(900, 'r', () => ({ at: PAST, hold: 1 }))],
  ])('costs nothing while nothing changes: %s', async (_, policy, logs) => {
    const { sweeper, db } = await setting({ logs: policy }, { data: { logs } });
    onTestFinished(sweeper.watch(() => undefined));
    await sweeper.earliest({ cutoff: NOW });
    for (const pass = sweeper.pass(); (await pass.step({ cutoff: NOW, limit: 500 })).more; );
    await sweeper.earliest({ cutoff: NOW, from: NOW - 3000 });
    const bytes = await trafficOf(db, async () => {
      for (let cutoff = NOW; cutoff < NOW + 100_000; cutoff += 1000) {
        expect(await sweeper.earliest({ cutoff, from: cutoff - 3000 })).toBeUndefined();
        expect(await sweeper.earliest({ cutoff })).toBeUndefined();
      }
    });
    expect(bytes).toBe(0);
  });

  it('has a bounded number of listeners, and none once it is released', async () => {
    const { sweeper, db } = await setting(ROOMS, {
      data: { messages: many(400, 'room', (n) => ({ m: { at: NOW + 1400 - n } })) },
    });
    const release = sweeper.watch(() => undefined);
    await expect.poll(() => sweeper.earliest({ cutoff: NOW })).toBe(NOW + 1001);
    expect(db.listeners.size).toBeLessThan(260);
    release();
    await expect.poll(() => db.listeners.size).toBe(0);
  });
});

describe('a worker', () => {
  it('removes each record at its deadline behind many that are held, without reading those again', async () => {
    const held = many(900, 'held', () => ({ at: PAST, hold: true, text: 'x'.repeat(50) }));
    const { shelf, db, clock, keys } = await setting(
      { logs: { expireAt: 'at', where: { hold: null } } },
      { data: { logs: { ...held, first: { at: PAST + 1 } } } },
    );
    await shelf.start();
    await expect.poll(() => db.get('logs/first')).toBeNull();
    const round = async (n) => {
      db.set(`logs/new${n}`, { at: clock.now() + 500 });
      clock.advance(500);
      await expect.poll(() => db.get(`logs/new${n}`)).toBeNull();
    };
    await round(0);
    expect(await trafficOf(db, async () => [await round(1), await round(2), await round(3)])).toBeLessThan(20_000);
    expect(keys('logs')).toHaveLength(900);
  });

  it('finds back-dated records and new spellings', async () => {
    const { shelf, db, clock, keys } = await setting(
      { logs: { expireAt: 'at', format: 'iso' } },
      { data: { logs: { live: { at: iso(FUTURE) } } } },
    );
    await shelf.start();
    db.set('logs/old', { at: iso(NOW - 500 * HOUR) });
    db.set('logs/east', { at: '2027-01-04 20:00:01+08:00' });
    db.set('logs/west', { at: '2027-01-04T07:30-05:00' });
    await expect.poll(() => keys('logs')).toEqual(['east', 'live', 'west']);
    clock.advance('1s');
    await expect.poll(() => keys('logs')).toEqual(['live', 'west']);
  });

  it('notices a new parent, and asks only the parents where something is due', async () => {
    const { shelf, db, clock, keys } = await setting(ROOMS, {
      data: { messages: many(40, 'room', (n) => ({ m: { at: FUTURE + n } })) },
    });
    await shelf.start();
    db.set('messages/new', { old: { at: PAST }, live: { at: FUTURE + 100 } });
    await expect.poll(() => keys('messages/new')).toEqual(['live']);

    const asked = new Set();
    db.intercept = ({ path }) => void (/^messages\/\w+$/.test(path) && asked.add(path));
    clock.set(FUTURE);
    await expect.poll(() => db.get('messages/room0')).toBeNull();
    expect([...asked]).toEqual(['messages/room0']);
    expect(keys('messages')).toHaveLength(40);
  });

  it('sweeps the parents that have no listener', async () => {
    const room = () => ({ old: { at: PAST }, soon: { at: NOW + 1000 }, live: { at: FUTURE } });
    const { shelf, db, clock } = await setting(ROOMS, { data: { messages: many(300, 'room', room) } });
    await shelf.start({ approve: true });
    await expect
      .poll(() => db.get('messages'))
      .toEqual(many(300, 'room', () => ({ soon: { at: NOW + 1000 }, live: { at: FUTURE } })));
    clock.advance('1s');
    await expect.poll(() => db.get('messages')).toEqual(many(300, 'room', () => ({ live: { at: FUTURE } })));
  });

  it('goes on when the database comes back', async () => {
    const { shelf, db, server, keys, failures } = await setting(
      { logs: { expireAt: 'at' } },
      { data: { logs: { old: { at: PAST } } } },
    );
    await shelf.start();
    await expect.poll(() => keys('logs')).toEqual([]);
    await server.stop();
    db.set('logs', { old: { at: PAST }, live: { at: FUTURE } });
    await expect.poll(() => failures.at(-1)?.code).toBe('UNREACHABLE');
    await server.restart();
    await expect.poll(() => keys('logs')).toEqual(['live']);
  });
});
