import pMap from 'p-map';
import { DAY, HOUR, MINUTE, SECOND } from '../../policy/duration.ts';
import type { Policy } from '../../policy/policy.ts';
import { type Answer, cached } from '../cached.ts';
import type { Monitored } from '../monitored.ts';

/** Bars grow wider, so that one chart suits codes that live a minute and invoices that live a year. */
const BOUNDS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];

type Totals = Awaited<ReturnType<Monitored['forecast']>>;

export interface Bar {
  /** The bar covers the time from the bar before it until this many milliseconds from now. */
  readonly within: number;
  readonly count: number;
  /** Counting stopped at a bound, or one of the policies could not be counted. */
  readonly atLeast: boolean;
}

/** How many of these policies' records expire when. */
export function createForecast(shelf: Monitored): (policies: readonly Policy[]) => Promise<Bar[]> {
  const life = shelf.store.tuning.billed ? HOUR : 15 * SECOND;
  const readings = new WeakMap<Policy, () => Promise<Answer<Totals>>>();

  const read = (policy: Policy): Promise<Answer<Totals>> => {
    const count = async (): Promise<Totals> => {
      const now = Number(await shelf.now());
      return shelf.forecast(policy.name, [now, ...BOUNDS.map((bound) => now + bound)]);
    };
    const reading = readings.get(policy) ?? cached(life, count);
    readings.set(policy, reading);
    return reading();
  };

  return async (policies) => {
    const answers = await pMap(policies, read, { concurrency: 1 });
    return BOUNDS.map((within, index) => {
      const bar = { within, count: 0, atLeast: false };
      for (const { value: totals = [] } of answers) {
        const [before, after] = totals.slice(index);
        if (before && after) bar.count += Math.max(0, after.count - before.count);
        bar.atLeast ||= after?.atLeast ?? true;
      }
      return bar;
    });
  };
}
