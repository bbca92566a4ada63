import { expect, it } from 'vitest';
import { Lanes } from '../../src/engine/lanes.ts';

/** Runs full steps for some seconds on a database that can work on `cores` at once, and gives the lanes that it saw. */
function simulate() {
  let time = 0;
  const lanes = new Lanes(3, () => time);
  return (seconds, cores) => {
    const seen = [];
    for (const end = time + seconds * 1000; time < end; ) {
      const open = lanes.open();
      const leaving = Array.from({ length: open }, () => lanes.enter());
      time += 500 * Math.max(1, open / cores);
      for (const leave of leaving) leave(1000);
      if (seen.at(-1) !== open) seen.push(open);
    }
    return seen;
  };
}

it('keeps several steps in flight while they go faster together, but for a short trial of one', () => {
  const run = simulate();
  expect(run(59, 2)).toEqual([3]);
  expect(run(30, 2)).toEqual([3, 1, 3]);
});

it('leaves one on a busy database, and goes back to several once it has room', () => {
  const run = simulate();
  expect(run(110, 1.2)).toEqual([3, 1]);
  expect(run(60, 1.2)).toEqual([1, 3, 1]);
  expect(run(60, 2)).toEqual([1, 3]);
});

it('does not take a stall for a busy database', () => {
  const run = simulate();
  run(57, 2);
  run(1, 0.5);
  expect(run(30, 2)).toEqual([1, 3]);
});
