import type { Core } from '../../engine/core.ts';
import type { EventMap } from '../../engine/events.ts';
import type { Hold, PolicyReport, Stuck, Trouble } from '../../engine/report.ts';
import { adviceWhenBehind } from '../../engine/tenure.ts';
import { DAY, formatDuration } from '../../policy/duration.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Observations } from './incident.ts';

const held = ({ message, hint, fingerprint }: Hold): Observations => ({ held: { message, hint, fingerprint } });
const failed = ({ message, hint }: Trouble): Observations => ({ failed: { message, hint } });
const late = (policy: Policy, by: string): Observations => ({
  late: { message: `A record is overdue by ${by}.`, hint: adviceWhenBehind(policy) },
});

/** A worker without the lease is `active` too, so that state ends only a failure which this worker saw itself. */
export function fromState({ hold, error }: EventMap['state'], before: EventMap['state'] | undefined): Observations {
  if (error) return failed(error);
  return { ...(before?.error && { failed: null }), ...(hold ? held(hold) : { held: null }) };
}

export function fromStuck(stuck: readonly Stuck[]): Observations {
  const groups = stuck.filter(({ attention }) => attention);
  const join = (key: 'message' | 'hint'): string => [...new Set(groups.map((group) => group[key]))].join(' ');
  return { stuck: groups.length > 0 ? { message: join('message'), hint: join('hint') } : null };
}

/** It has to come well under the limit to have caught up, or a worker that hovers there would alert without end. */
export function fromLateness(policy: Policy, lateness: number, lateAfter: number): Observations {
  if (lateness > lateAfter) return late(policy, formatDuration(lateness, 2));
  return lateness <= lateAfter / 2 ? { late: null } : {};
}

/** With a `window`, a record is late only once a whole window has passed it by. Never rejects. */
export async function askIfLate(core: Core, name: string, lateAfter: number): Promise<Observations> {
  try {
    const policy = core.policy(name);
    const limit = lateAfter + (policy.window ? DAY : 0);
    const overdue = await core.sweeper(policy).count((await core.clock.now()) - limit, 1);
    return overdue > 0 ? late(policy, `more than ${formatDuration(limit)}`) : { late: null };
  } catch {
    return {};
  }
}

export async function fromSweep(core: Core, report: PolicyReport, lateAfter: number): Promise<Observations> {
  const { policy, state, removed, hold, error, stuck } = report;
  const hasWorked = state === 'done' || removed > 0;
  const wasStoppedEarly = state === 'stopped' && !hasWorked;
  const isProbed = state !== 'stopped' && state !== 'failed';
  return {
    ...(error ? failed(error) : hasWorked && { failed: null }),
    ...(hold ? held(hold) : state !== 'failed' && !wasStoppedEarly && { held: null }),
    ...(isProbed && fromStuck(stuck)),
    ...(state === 'done' && { late: null }),
    ...((state === 'stopped' || state === 'waiting') && (await askIfLate(core, policy, lateAfter))),
  };
}
