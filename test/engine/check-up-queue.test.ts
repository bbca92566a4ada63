import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { checkUpQueue } from '../../src/engine/check-up-queue.ts';

it('leaves the database alone for far longer than a check-up took', async () => {
  const queue = checkUpQueue();
  const stop = new AbortController();
  const starts = [];
  const checkUp = async () => {
    if (starts.push(performance.now()) === 3) stop.abort();
    await sleep(20);
  };
  await Promise.all([1, 2, 3].map(() => queue(checkUp, stop.signal)));
  expect(starts[2] - starts[0]).toBeGreaterThan(150);
});

it('goes on past a check-up that hangs', async () => {
  const queue = checkUpQueue();
  const { signal } = new AbortController();
  const done = [];
  void queue(() => new Promise(() => undefined), signal);
  await Promise.all(['a', 'b'].map((name) => queue(async () => void done.push(name), signal)));
  expect(done).toEqual(['a', 'b']);
});
