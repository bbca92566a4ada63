import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { lookQueue } from '../../src/engine/look-queue.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it('has few looks in flight, and gives each its own answer or error', async () => {
  const queue = lookQueue(() => false);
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

it('has fewer in flight for as long as steps crowd the database', async () => {
  let crowded = true;
  let inFlight = 0;
  const queue = lookQueue(() => crowded);
  const look = async () => {
    inFlight++;
    await new Promise((resolve) => setTimeout(resolve, 10));
    inFlight--;
  };
  for (let n = 0; n < 500; n++) void queue(look);
  await vi.advanceTimersByTimeAsync(25);
  expect(inFlight).toBe(4);
  crowded = false;
  await vi.advanceTimersByTimeAsync(20);
  expect(inFlight).toBe(16);
});

it.each([false, true])('goes on past looks that hang (crowded: %s)', async (crowded) => {
  const queue = lookQueue(() => crowded);
  for (let n = 0; n < 40; n++) void queue(() => new Promise(() => undefined));
  const answer = queue(async () => 'seen');
  await vi.advanceTimersByTimeAsync(crowded ? 3000 : 1000);
  expect(await answer).toBe('seen');
});
