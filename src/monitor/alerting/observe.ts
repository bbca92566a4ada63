import type { Core } from '../../engine/core.ts';
import type { PolicyReport, PolicyState, Stuck, Trouble } from '../../engine/report.ts';
import { DAY, formatDuration } from '../../policy/duration.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Condition, Observations } from './incident.ts';

const BLOCKED: Condition = {
  message: 'Its outbox is full, so nothing more is removed.',
  hint: 'Mend the handler, webhook or archive that takes its records.',
};
const CATCH_UP = 'Raise its `rate` or `concurrency`, widen its `window`, or give sweeps a longer budget.';

const toCondition = ({ message, hint }: Pick<Trouble, 'message' | 'hint'>): Condition => ({ message, hint });

/** A policy that is not trying to delete says nothing of whether deleting works, or of whether it is approved. */
export function fromState(
  state: PolicyState | PolicyReport['state'],
  { hold, error }: Pick<PolicyReport, 'hold' | 'error'>,
): Observations {
  if (hold) return { failed: null, held: { ...toCondition(hold), fingerprint: hold.fingerprint } };
  if (state === 'blocked') return { failed: toCondition(error ?? BLOCKED), held: null };
  if (error) return { failed: toCondition(error) };
  return state === 'paused' ? {} : state === 'waiting' ? { held: null } : { failed: null, held: null };
}

export function fromStuck(stuck: readonly Stuck[]): Observations {
  const groups = stuck.filter(({ attention }) => attention);
  const join = (key: 'message' | 'hint'): string => [...new Set(groups.map((group) => group[key]))].join(' ');
  return { stuck: groups.length > 0 ? { message: join('message'), hint: join('hint') } : null };
}

/** With a `window`, a record is late only once a whole window has passed it by. */
const allowance = (policy: Policy, lateAfter: number): number => lateAfter + (policy.window ? DAY : 0);

const late = (by: string): Observations => ({ late: { message: `A record is overdue by ${by}.`, hint: CATCH_UP } });

/** It has to come well under the limit to have caught up, or a worker that hovers there would alert without end. */
export function fromLateness(policy: Policy, lateness: number, lateAfter: number): Observations {
  const limit = allowance(policy, lateAfter);
  if (lateness > limit) return late(formatDuration(lateness, 2));
  return lateness <= limit - lateAfter / 2 ? { late: null } : {};
}

export async function fromSweep(core: Core, report: PolicyReport, lateAfter: number): Promise<Observations> {
  const seen = fromState(report.state, report);
  if (report.state === 'done') return { ...seen, ...fromStuck(report.stuck), late: null };
  // A sweep that ended early may not have looked for records that cannot expire.
  if (report.stuck.some(({ attention }) => attention)) Object.assign(seen, fromStuck(report.stuck));
  if (report.state !== 'stopped') return seen;
  try {
    const policy = core.policy(report.policy);
    const limit = allowance(policy, lateAfter);
    const overdue = await core.sweeper(policy).count((await core.clock.now()) - limit, 1);
    return { ...seen, ...(overdue > 0 ? late(`more than ${formatDuration(limit)}`) : { late: null }) };
  } catch {
    return seen;
  }
}
