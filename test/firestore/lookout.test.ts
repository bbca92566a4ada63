import { expect, onTestFinished, test, vi } from 'vitest';
import { drain, FUTURE, HOUR, many, NOW, open, PAST } from './support.ts';

async function watched(records, config = undefined) {
  const fixture = await open();
  await fixture.put('codes', records);
  const sweeper = fixture.sweeperOf(config);
  const wake = vi.fn();
  onTestFinished(sweeper.watch(wake));
  return { ...fixture, sweeper, wake, earliest: (cutoff = NOW) => sweeper.earliest({ cutoff }) };
}

const held = { expireAt: 'at', where: { hold: { $ne: true } } };

test('while nothing changes, looking costs nothing', async () => {
  const { sweeper, earliest, database } = await watched(many('live', 100, { at: FUTURE }));
  expect(await earliest()).toBe(FUTURE.getTime());
  expect(database.takeUsage().reads).toBe(16);
  for (let cutoff = NOW; cutoff < NOW + 100_000; cutoff += 1000) {
    expect(await sweeper.earliest({ cutoff, from: cutoff - 1000 })).toBe(FUTURE.getTime());
    expect(await earliest(cutoff)).toBe(FUTURE.getTime());
  }
  expect(database.usage.reads).toBe(0);
});

test('an earlier deadline wakes the worker', async () => {
  const { put, earliest, wake } = await watched({ live: { at: FUTURE } });
  await earliest();
  await put('codes', { soon: { at: new Date(NOW + 5) } });
  await expect.poll(() => wake.mock.calls.length).toBe(1);
  expect(await earliest()).toBe(NOW + 5);
});

test('a document that the listener has read is deleted without a second read', async () => {
  const records = many('code', 60, (index) => ({ at: new Date(NOW + index * 1000) }));
  const { sweeper, earliest, database, ids } = await watched(records);
  for (let cutoff = NOW; cutoff < NOW + 40_000; cutoff += 1000) {
    await expect.poll(() => earliest(cutoff)).toBe(cutoff);
    expect(await drain(sweeper, { cutoff, from: cutoff - 1000 })).toBe(1);
  }
  expect(await ids()).toEqual(Object.keys(records).slice(40));
  expect(database.usage.reads).toBeLessThanOrEqual(40 + 16);
});

test('a document that is renewed after the listener read it stays', async () => {
  const { sweeper, earliest, database, update, ids } = await watched({ code: { at: PAST } });
  await earliest();
  database.intercept('BatchWrite', () => update('codes', 'code', { at: FUTURE }));
  expect(await drain(sweeper, { from: 0 })).toBe(0);
  expect(await ids()).toEqual(['code']);
  await expect.poll(earliest).toBe(FUTURE.getTime());
});

test('values of other types do not blind it', async () => {
  const misfits = { ...many('null', 20, { at: null }), ...many('number', 20, { at: NOW }) };
  const { earliest, database } = await watched({ ...misfits, live: { at: FUTURE } });
  expect(await earliest()).toBe(FUTURE.getTime());
  expect(database.usage.reads).toBe(1);
});

test('it sees past spared documents, and notices when one is released', async () => {
  const records = { ...many('held', 100, { at: PAST, hold: true }), live: { at: FUTURE } };
  const { earliest, update, database } = await watched(records, held);
  expect(await earliest()).toBe(FUTURE.getTime());
  database.takeUsage();
  expect(await earliest(NOW + 1000)).toBe(FUTURE.getTime());
  expect(database.usage.reads).toBe(0);
  await update('codes', 'held0003', { hold: false });
  await expect.poll(earliest).toBe(PAST.getTime());
});

test('behind more spared documents than it can hold, it asks for a full pass now and then', async () => {
  const far = new Date(NOW + 1000 * HOUR);
  const { earliest } = await watched({ ...many('held', 1100, { at: PAST, hold: true }), live: { at: far } }, held);
  expect(await earliest()).toBe(far.getTime());
  expect(await earliest(NOW + HOUR)).toBe(far.getTime());
  expect(await earliest(NOW + 24 * HOUR)).toBe(NOW + 24 * HOUR);
  expect(await earliest(NOW + 25 * HOUR)).toBe(far.getTime());
});

test('it finds the earliest text behind many that sort before it', async () => {
  const later = many('later', 40, { at: '2027-01-04T08:00:00-08:00' });
  const { earliest } = await watched(
    { ...later, soon: { at: '2027-01-04T20:00:01+08:00' } },
    { expireAt: 'at', format: 'iso' },
  );
  expect(await earliest()).toBe(NOW + 1000);
});

test('it does not poll for much text that is spelled alike', async () => {
  const records = many('live', 1100, (index) => ({ at: new Date(NOW + HOUR + index).toISOString() }));
  const { earliest, database } = await watched(records, { expireAt: 'at', format: 'iso' });
  expect(await earliest()).toBe(NOW + HOUR);
  database.takeUsage();
  expect(await earliest(NOW + 1000)).toBe(NOW + HOUR);
  expect(database.usage.reads).toBe(0);
});

test('it goes on after a broken stream, and says so when the database stays away', async () => {
  const { put, earliest, database } = await watched({ live: { at: FUTURE } });
  await earliest();
  database.dropListeners();
  await put('codes', { old: { at: PAST } });
  await expect.poll(earliest).toBe(PAST.getTime());

  const recover = database.fail('Listen', 'UNAVAILABLE', { times: Infinity });
  database.dropListeners();
  await expect.poll(() => earliest().catch((error) => error.code)).toBe('UNREACHABLE');
  recover();
  expect(await earliest()).toBe(PAST.getTime());
});
