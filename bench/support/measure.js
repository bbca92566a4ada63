// SCALE=0.1 makes every input a tenth of its size, and ONLY=text runs the cases whose name matches that text.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const scaled = (count) => Math.ceil(count * Number(process.env.SCALE ?? 1));
export const isWanted = (name) => new RegExp(process.env.ONLY ?? '').test(name);
export const inWords = (count) => count.toLocaleString('en');

export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
export const median = (values) => quantile(values, 0.5);

export async function timed(work) {
  const started = performance.now();
  const result = await work();
  return { result, took: performance.now() - started };
}

/**
 * The median milliseconds of `call(side, round)` for each side, over at least so many rounds and seconds. The sides take
 * turns call by call, so that they meet the same noise.
 */
export async function inTurns(sides, call, { rounds = 7, seconds = 0 }) {
  const timings = sides.map((side) => ({ side, times: [] }));
  for (let round = 0, end = performance.now() + seconds * 1000; round < rounds || performance.now() < end; round++) {
    for (const { side, times } of round % 2 ? timings : timings.toReversed()) {
      times.push((await timed(() => call(side, round))).took);
    }
  }
  return timings.map(({ times }) => median(times));
}

/** Runs `work` with a folder that is removed afterwards. */
export async function inTempDir(work) {
  const dir = mkdtempSync(join(tmpdir(), 'shelflife-bench-'));
  try {
    return await work(dir);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
