import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { lookQueue } from '../../src/engine/look-queue.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it('has few looks in flight, and gives each its own answer or error', async () => {
  const queue = lookQueue();
  const flight = { now: 0, most: 0 };
  const look = async (n) => {
    flight.most = Math.max(flight.most, ++flight.now);
    await new Promise((resolve) => setTimeout(resolve, 10));
    flight.now--;
    if (n === 7) throw new Error('refused');
    return n;
  };
  const numbers = Array.from({ length: 500 }, (_, n) => n);
  const answers = Promise.all(numbers.map((n) => queue(() => look(n)).catch(({ message }) => message)));
  await vi.runAllTimersAsync();
  expect(await answers).toEqual(numbers.with(7, 'refused'));
  expect(flight.most).toBe(16);
});

it('goes on past looks that hang', async () => {
  const queue = lookQueue();
  for (let n = 0; n < 40; n++) void queue(() => new Promise(() => undefined));
  const answer = queue(async () => 'seen');
  await vi.advanceTimersByTimeAsync(1000);
  expect(await answer).toBe('seen');
});
