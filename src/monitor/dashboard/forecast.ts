import pMap from 'p-map';
import { DAY, HOUR, MINUTE, SECOND } from '../../policy/duration.ts';
import type { Policy } from '../../policy/policy.ts';
import { type Answer, cached } from '../cached.ts';
import type { Monitored } from '../monitored.ts';

/** Bars grow wider, so that one chart suits codes that live a minute and invoices that live a year. */
const BOUNDS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];

export interface Bar {
  /** The bar covers the time from the bar before it until this many milliseconds from now. */
  readonly within: number;
  readonly count: number;
  /** Counting stopped at a bound, here or earlier. */
  readonly atLeast: boolean;
}

/** How many records expire when, for one policy or all. A policy that cannot be counted is left out of the sum. */
export function createForecast(shelf: Monitored): (policies: readonly Policy[]) => Promise<Bar[]> {
  // Firestore bills a read for each thousand records that it counts.
  const [life, cap] = shelf.store.tuning.billed ? [2 * HOUR, 5000] : [15 * SECOND, 100_000];
  const readings = new WeakMap<Policy, () => Promise<Answer<readonly number[]>>>();

  const read = (policy: Policy): Promise<Answer<readonly number[]>> => {
    const count = async (): Promise<readonly number[]> => {
      const now = await shelf.now();
      return shelf.forecast(policy.name, [now, ...BOUNDS.map((bound) => now + bound)], cap);
    };
    const reading = readings.get(policy) ?? cached(life, count);
    readings.set(policy, reading);
    return reading();
  };

  return async (policies) => {
    const answers = await pMap(policies, read, { concurrency: 1 });
    return BOUNDS.map((within, index) => {
      const bar = { within, count: 0, atLeast: false };
      for (const { value: totals } of answers) {
        const [before = 0, after = 0] = totals?.slice(index) ?? [];
        bar.count += Math.max(0, after - before);
        bar.atLeast ||= !totals || after >= cap;
      }
      return bar;
    });
  };
}
