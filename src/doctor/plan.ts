import pMap from 'p-map';
import { HARMLESS_RECORDS, type Review } from '../engine/approval.ts';
import type { Core } from '../engine/core.ts';
import type { Hold } from '../engine/report.ts';
import { findStuck } from '../engine/stuck.ts';
import { counted } from '../engine/wording.ts';
import { describePolicy } from '../policy/describe.ts';
import { formatDuration } from '../policy/duration.ts';
import { fingerprintOf } from '../policy/form.ts';
import { type FieldPolicy, type Policy, targetOf } from '../policy/policy.ts';
import { checkWhere } from './checks/where.ts';
import { conversions } from './conversion.ts';
import { attempt, brokenPolicy, type Finding, needsAttention } from './finding.ts';
import type { Inspector } from './inspector.ts';
import { deletesMore, describeStep, type NativeStep } from './native-plan.ts';
import { type NativeSurvey, planFiles, surveyNative } from './native-survey.ts';
import type { FileEdit } from './project-file.ts';
import { AT_ONCE } from './survey.ts';

export interface PlanOptions {
  /** Also convert times that are stored in another format than the policy's. Planning that reads all of them. */
  readonly fix?: boolean;
}

export interface Change {
  readonly kind: 'approve' | 'index' | 'native' | 'file' | 'convert';
  readonly collection: string;
  /** Absent for a file, which serves all policies. */
  readonly policy?: string;
  /** Pass it to `approve`. */
  readonly fingerprint?: string;
  readonly description: string;
  /** How many records would go at once. The changes of one policy count the same records, but for `convert`. */
  readonly removes: number;
  /** `apply` makes it only with `approve`. */
  readonly held: boolean;
}

export interface Plan {
  /** False if there is a change to make, or a problem that is more than a note. */
  readonly ok: boolean;
  readonly store: string;
  readonly changes: readonly Change[];
  /** What `apply` cannot mend. */
  readonly problems: readonly Finding[];
}

/** A plan, with what `apply` needs to carry it out. */
export interface Draft {
  readonly plan: Plan;
  readonly native: NativeSurvey;
  readonly steps: ReadonlyMap<NativeStep, Change>;
}

const about = (policy: Policy): Pick<Change, 'collection' | 'policy' | 'fingerprint'> => ({
  collection: targetOf(policy),
  policy: policy.name,
  fingerprint: fingerprintOf(policy),
});

/** What a hold has to add to a plan, which gives the count and the index by themselves. */
function remarkOn({ superseded, doubt, message, count, share, children }: Hold): string {
  if (superseded || doubt) return ` ${message}`;
  const part = share === undefined ? counted(count) : `${Math.round(share * 100)}% of the records`;
  return count === 0
    ? ''
    : ` That removes ${part}${children > 0 ? `, and ${counted(children, 'child', 'children')}` : ''}.`;
}

/** A misspelt field makes a policy look harmless, so it is pointed out before anyone approves it. */
async function checkField(core: Core, policy: Policy): Promise<Finding[]> {
  const stuck = await findStuck(core, policy);
  return stuck
    .filter(({ reason, attention }) => reason === 'no-field' && attention)
    .map(({ message, hint }) => ({
      code: 'no-field',
      severity: 'warning',
      collection: targetOf(policy),
      policy: policy.name,
      message,
      fix: hint,
    }));
}

/** A hold that spares nothing must be pointed out before the approval too. */
async function checkConditions(inspector: Inspector, policy: Policy): Promise<readonly Finding[]> {
  if (policy.kind !== 'field' || policy.where.length === 0) return [];
  return attempt('Its `where`', policy.collection, () => checkWhere(inspector, policy));
}

function policyChanges(policy: Policy, { verdict, previous, index, hold }: Review, removes: number): Change[] {
  const base = { ...about(policy), held: verdict === 'held' };
  const changes: Change[] = [];
  if (verdict !== 'approved') {
    const keep =
      previous &&
      previous.keep !== policy.keep &&
      `keep ${formatDuration(previous.keep)} → ${formatDuration(policy.keep)}`;
    const what = previous ? `Approve the edit${keep ? ` (${keep})` : ''}` : 'Approve the new policy';
    const description = `${what}: ${describePolicy(policy)}${hold ? remarkOn(hold) : ''}`;
    changes.push({ kind: 'approve', ...base, description, removes });
  }
  if (index) {
    const description = `Create the index ${index.description}, over ${counted(index.records)}`;
    changes.push({ kind: 'index', ...base, description, removes: 0 });
  }
  return changes;
}

async function planConversion(
  core: Core,
  inspector: Inspector,
  policy: FieldPolicy,
  held: boolean,
): Promise<[Change[], Finding[]]> {
  const total = { count: 0, expired: 0, unsure: 0 };
  for await (const { rewrites, expired, unsure } of conversions(core, inspector, policy)) {
    total.count += rewrites.length;
    total.expired += expired;
    total.unsure += unsure;
  }
  const { count, expired, unsure } = total;
  const change: Change = {
    kind: 'convert',
    ...about(policy),
    description: `Convert ${policy.field} to ${policy.format} in ${counted(count)}, of which ${expired.toLocaleString('en')} will expire at once`,
    removes: expired,
    held: held || expired > HARMLESS_RECORDS,
  };
  const left: Finding = {
    code: 'unreadable-time',
    severity: 'info',
    collection: policy.collection,
    policy: policy.name,
    message: `In ${counted(unsure)}, ${policy.field} is left as it is: it means no time, or more than one, or cannot be stored as ${policy.format}.`,
    fix: "Correct them yourself. For text with no zone, set the policy's `timeZone`.",
    count: unsure,
  };
  return [count > 0 ? [change] : [], unsure > 0 ? [left] : []];
}

export const fileChanges = ({ path, entries }: FileEdit): Change[] =>
  entries.map(({ collection, description }) => ({
    kind: 'file',
    collection,
    description: `${description} in ${path}`,
    removes: 0,
    held: false,
  }));

export async function draft(core: Core, inspector: Inspector, { fix }: PlanOptions): Promise<Draft> {
  const now = await core.clock.now();
  const native = await surveyNative(core, inspector);
  const problems = [...native.problems];
  const steps = new Map<NativeStep, Change>();
  const usable = new Set<Policy>();

  async function planPolicy(policy: Policy): Promise<Change[]> {
    const [review, { paused }] = await Promise.all([core.review(policy), core.ledger.policy(policy.name)]);
    const held = review.verdict === 'held';
    const own = native.steps.filter(
      (step) => step.policy === policy && step.action !== 'adopt' && !(paused && deletesMore(step)),
    );
    const counts = review.verdict !== 'approved' || own.some(deletesMore);
    const removes =
      review.hold?.count ?? (counts ? await core.sweeper(policy).count(now, Number.POSITIVE_INFINITY) : 0);
    const changes = policyChanges(policy, review, removes);
    if (review.verdict !== 'approved' && removes === 0) problems.push(...(await checkField(core, policy)));
    if (review.verdict !== 'approved') problems.push(...(await checkConditions(inspector, policy)));
    for (const step of own) {
      const more = deletesMore(step);
      const change: Change = {
        kind: 'native',
        ...about(policy),
        description: describeStep(step),
        removes: more ? removes : 0,
        held: held && more,
      };
      steps.set(step, change);
      changes.push(change);
    }
    if (!paused) usable.add(policy);
    if (!fix || policy.kind !== 'field') return changes;
    const [converted, left] = await planConversion(core, inspector, policy, held);
    problems.push(...left);
    return [...changes, ...converted];
  }

  const planned = await pMap(
    core.policies(),
    (policy) =>
      planPolicy(policy).catch((error: unknown) => {
        problems.push(brokenPolicy(policy, error, 'warning'));
        return [];
      }),
    { concurrency: AT_ONCE },
  );
  const files = await planFiles(core, inspector, native, (policy) => usable.has(policy));
  const changes = [...planned.flat(), ...files.flatMap(fileChanges)];
  const ok = changes.length === 0 && !problems.some(needsAttention);
  return { plan: { ok, store: core.store.label, changes, problems }, native, steps };
}

/** What `apply` would change, and how many records would go at once. Read-only. */
export async function plan(core: Core, options: PlanOptions = {}): Promise<Plan> {
  return (await draft(core, await core.store.inspector(), options)).plan;
}
