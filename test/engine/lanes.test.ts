import { expect, it } from 'vitest';
import { Lanes } from '../../src/engine/lanes.ts';

/** Runs rounds of full steps on a database that can work on `cores` of them at once, and gives each round's lanes. */
function simulate() {
  let time = 0;
  const lanes = new Lanes(3, () => time);
  const round = (steps, cores) => {
    const leaving = Array.from({ length: steps }, () => lanes.enter());
    time += 1300 * Math.max(1, steps / cores);
    for (const leave of leaving) leave(1000);
    return steps;
  };
  round(1, 1);
  return (rounds, cores) => Array.from({ length: rounds }, () => round(lanes.open, cores));
}

it('keeps several steps in flight while they go faster together', () => {
  expect(simulate()(4, 2)).toEqual([3, 3, 3, 3]);
});

it('leaves one on a busy database, and tries again later', () => {
  const rounds = simulate();
  expect(rounds(5, 1.2)).toEqual([3, 3, 3, 1, 1]);
  expect(rounds(5, 2)).toEqual([1, 1, 3, 3, 3]);
});
