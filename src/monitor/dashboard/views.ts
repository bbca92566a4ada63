import type { Stuck } from '../../engine/report.ts';
import { BEHIND } from '../../engine/tenure.ts';
import { toTrouble } from '../../engine/wording.ts';
import { DAY, MINUTE } from '../../policy/duration.ts';
import type { Policy } from '../../policy/policy.ts';
import { cached } from '../cached.ts';
import { liveStatus } from '../live-status.ts';
import { type Monitored, overhear } from '../monitored.ts';
import { createForecast } from './forecast.ts';
import { SLOT, Timeline } from './timeline.ts';

/** What the page asks for, about one policy or, without a name, about all. */
type View = (policy: string | undefined) => Promise<object>;

const MINUTE_OF_SLOTS = MINUTE / SLOT;

const namesOf = (policies: readonly Policy[]): string[] => policies.map(({ name }) => name);

/** The page's data, by file name. The database is asked only while someone looks. No view holds a record or its id. */
export function createViews(shelf: Monitored): Map<string, View> {
  const status = liveStatus(shelf);
  const timeline = new Timeline(shelf);
  const forecast = createForecast(shelf);
  const { billed } = shelf.store.tuning;
  const doctor = cached(billed ? DAY : 5 * MINUTE, async () => {
    const { findings } = await shelf.doctor({ policiesOnly: billed });
    return {
      at: Number(await shelf.now()),
      findings: findings.map(({ severity, collection, message, fix }) => ({ severity, collection, message, fix })),
    };
  });
  const stuck = new Map<string, readonly Stuck[]>();
  const on = overhear(shelf);
  on('stuck', (event) => stuck.set(event.policy, event.stuck));
  on('lease', ({ policy, held }) => held || stuck.delete(policy));

  const chosen = (name: string | undefined): readonly Policy[] =>
    shelf.policies.filter((policy) => name === undefined || policy.name === name);

  const statusView: View = async (name) => {
    const { value, error } = await status();
    if (error) return { store: shelf.store.label, error: toTrouble(error) };
    timeline.follow(value);
    const windowed = new Set(namesOf(shelf.policies.filter(({ window }) => window)));
    return {
      ...value,
      countedAt: value.now,
      now: await shelf.now().then(Number, () => value.now),
      slot: SLOT,
      series: timeline.series(namesOf(chosen(name))),
      lastMinute: timeline.series(namesOf(shelf.policies), MINUTE_OF_SLOTS),
      policies: value.policies.map((policy) => ({
        ...policy,
        // Outside its window a policy builds up a day's backlog by design.
        late: (policy.lateness ?? 0) > BEHIND + (windowed.has(policy.policy) ? DAY : 0),
        recent: timeline.series([policy.policy], MINUTE_OF_SLOTS).perSecond,
        stuck: (stuck.get(policy.policy) ?? [])
          .filter(({ attention }) => attention)
          .map(({ message, hint }) => ({ message, hint })),
      })),
    };
  };
  const doctorView: View = async () => {
    const { value, error } = await doctor();
    return error ? { error: toTrouble(error) } : value;
  };
  return new Map([
    ['status.json', statusView],
    ['forecast.json', async (name) => ({ bars: await forecast(chosen(name)) })],
    ['doctor.json', doctorView],
  ]);
}
