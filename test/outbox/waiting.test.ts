import { expect, it, onTestFinished, vi } from 'vitest';
import { inTime } from '../../src/engine/outbox/receiver.ts';
import { coreOf } from '../../src/shelflife.ts';
import { manualClock } from '../../src/testing/index.ts';
import { command, project, tempDir } from '../support/command.ts';
import { arena, DAY } from '../support/shelves.ts';
import { harness } from '../support/sqlite-harness.ts';
import { collect, depthOf, idsOf } from './setting.ts';

it('keeps the copy of an old entry that another process meets half written', async () => {
  const db = await arena(harness);
  const [policies, clock] = [{ codes: { expireAt: 'at' } }, manualClock(Date.now())];
  await db.seed('codes', { a: { at: db.at(-DAY) } });
  const failing = db.shelf(policies, { clock });
  failing.onExpire('codes', () => Promise.reject(new Error('no such user')));
  await expect.poll(() => failing.sweep().then(() => depthOf(failing))).toEqual({ waiting: 0, parked: 1 });
  clock.advance('1h');

  const other = db.shelf(policies, { clock });
  const events = collect(other, 'codes');
  const real = await db.store.outbox();
  // As the Realtime Database and MongoDB write a long body.
  async function putInParts(entry) {
    await real.queue('codes').put({ ...entry, body: entry.body.subarray(0, 9) });
    await other.sweep();
    db.client.prepare('UPDATE _shelflife_outbox SET body = ? WHERE id = ?').run(entry.body, entry.id);
  }
  const outbox = async () => ({ ...real, queue: (name) => ({ ...real.queue(name), put: putInParts }) });
  await db.shelf(policies, { clock, store: { outbox } }).retry('codes');
  await other.sweep();
  expect(idsOf(events)).toEqual(['a']);
});

it('forgets a handler, but not what waits for an archive that only an unapproved config lacks', async () => {
  const db = await arena(harness);
  await db.seed('codes', { a: { at: db.at(-DAY) } });
  const shelf = db.shelf({ codes: { expireAt: 'at', archive: { dir: tempDir() } } });
  await shelf.sweep();
  await db.put('codes', { a: { at: db.at(-DAY) } });
  await (await coreOf(shelf).outbox.remover(shelf.policies[0])).evict(['a'], Date.now());
  const cwd = project({ store: db.url, policies: { codes: { expireAt: 'at' } } });
  expect((await command(['retry', 'codes', '--forget-handler'], { cwd })).code).toBe(0);
  expect(await depthOf(shelf)).toEqual({ waiting: 1, parked: 0 });
});

it('gives up soon on a handler that is called after the stop', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const failed = vi.fn();
  inTime(DAY, AbortSignal.abort(), () => new Promise(() => undefined)).catch(failed);
  await vi.advanceTimersByTimeAsync(5000);
  expect(failed).toHaveBeenCalledWith(new Error('no answer in 5 s'));
});
