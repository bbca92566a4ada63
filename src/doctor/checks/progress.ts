import { HARMLESS_INDEX, isApproved } from '../../engine/approval.ts';
import type { Core } from '../../engine/core.ts';
import { isLive } from '../../engine/lease.ts';
import type { MissingIndex } from '../../engine/sweeper.ts';
import { counted, shellWord } from '../../engine/wording.ts';
import { formatDuration, HOUR, MINUTE } from '../../policy/duration.ts';
import { fingerprintOf, formOf, keepsAsLong } from '../../policy/form.ts';
import { type Policy, targetOf } from '../../policy/policy.ts';
import { capitalized, type Finding } from '../finding.ts';
import { about, type Rule, type Tally, tally, timed } from './rule.ts';

const MOST_COUNTED = 1000;
/** A worker removes a record within seconds. A daily cron job, or a window, may leave it for a day. */
const WORKER_PATIENCE = 5 * MINUTE;
const CRON_PATIENCE = 25 * HOUR;

export interface Overdue extends Partial<Tally> {
  readonly lateness: number;
}

/** The records in hand that are over `patience` late. */
export function overdueIn(rule: Rule, patience: number): Overdue | undefined {
  const { policy, sample, extremes, now } = rule;
  const late = timed(rule, [...extremes, ...sample.records]).filter(({ time }) => time + policy.keep < now - patience);
  if (late.length === 0) return undefined;
  return { ...tally(late, sample), lateness: now - policy.keep - Math.min(...late.map(({ time }) => time)) };
}

const lateText = ({ text = 'records', lateness }: Overdue): string =>
  `${text} overdue by up to ${formatDuration(lateness, 2)}`;

/** The state of a native rule, and whether it keeps up. */
export function checkTtl(rule: Rule, patience: number): Finding[] {
  const { ttl } = rule;
  if (!ttl) return [];
  const title = capitalized(ttl.title);
  const findings: Finding[] = [];
  if (ttl.state === 'hidden') {
    const message = `${title} is hidden from queries, but it still deletes.`;
    const fix = `Unhide it, or to stop it, run: ${ttl.removal}`;
    findings.push({ code: 'hidden-ttl', severity: 'warning', ...about(rule), message, fix });
  }
  if (ttl.state === 'broken') {
    const message = `${title} could not be applied to the records that were there before it.`;
    const fix = 'Turn it off and on again.';
    findings.push({ code: 'broken-ttl', severity: 'error', ...about(rule), message, fix });
  }
  const overdue = ttl.opaque || ttl.coarse || ttl.state === 'starting' ? undefined : overdueIn(rule, patience);
  if (overdue) {
    const message = `${title} is far behind, with ${lateText(overdue)}.`;
    const fix =
      'If the database is not merely catching up, let shelflife delete them: run `shelflife init`, then `shelflife run`.';
    findings.push({ code: 'ttl-behind', severity: 'warning', ...about(rule), message, fix, ...overdue.figures });
  }
  return findings;
}

/** Why the policy is held. `core.review` counts all that would go, so it is asked only where that is quick. */
export async function holdOf(core: Core, policy: Policy, index: MissingIndex | undefined): Promise<string | undefined> {
  const entry = await core.ledger.policy(policy.name);
  if (isApproved(entry, policy) || (entry.approved && keepsAsLong(formOf(policy), entry.approved.form)))
    return undefined;
  if (index && index.records >= HARMLESS_INDEX) return `It needs an index over ${counted(index.records)}.`;
  const count = await core.sweeper(policy).count(await core.clock.now(), MOST_COUNTED);
  if (count >= MOST_COUNTED) return `It would remove at least ${counted(MOST_COUNTED)} at once.`;
  return (await core.review(policy)).hold?.message;
}

/** Whether the policy may run, and does. `overdue` gives the records that are later than some patience. */
export async function checkProgress(
  core: Core,
  policy: Policy,
  index: MissingIndex | undefined,
  overdue: (patience: number) => Overdue | undefined,
): Promise<Finding[]> {
  const subject = { collection: targetOf(policy), policy: policy.name };
  const title = `The policy "${policy.name}"`;
  const [{ policies, workers }, hold] = await Promise.all([core.ledger.snapshot(), holdOf(core, policy, index)]);
  if (hold) {
    const message = `${title} is held, and deletes nothing. ${hold}`;
    return [
      {
        code: 'policy-held',
        severity: 'warning',
        ...subject,
        message,
        fix: 'Run `shelflife plan`, then `shelflife apply`.',
      },
    ];
  }
  if (policies.get(policy.name)?.paused) {
    const message = `${title} is paused.${policy.kind === 'field' && policy.native ? ' A pause does not stop its native TTL.' : ''}`;
    return [
      {
        code: 'policy-paused',
        severity: 'warning',
        ...subject,
        message,
        fix: `Run: shelflife resume ${shellWord(policy.name)}`,
      },
    ];
  }
  const now = await core.store.now();
  const running = [...workers.values()].some(
    (worker) => isLive(worker, now) && worker.runs.includes(fingerprintOf(policy)),
  );
  const late = overdue(WORKER_PATIENCE);
  if (!late) return [];
  return [
    {
      code: 'policy-behind',
      severity: (running && !policy.window) || late.lateness > CRON_PATIENCE ? 'warning' : 'info',
      ...subject,
      message: `${title} has ${lateText(late)}${running ? '' : ', and no worker runs it'}.`,
      fix: running
        ? 'Run `shelflife status` to see whether the worker fails, or is held back by `rate` or `window`.'
        : 'Start `shelflife run`, or have cron run `shelflife sweep`.',
      ...late.figures,
    },
  ];
}
