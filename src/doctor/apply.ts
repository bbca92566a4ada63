import { type Approve, covers } from '../engine/approval.ts';
import type { Core } from '../engine/core.ts';
import { ShelflifeError } from '../policy/error.ts';
import { fingerprintOf } from '../policy/form.ts';
import type { FieldPolicy, Policy } from '../policy/policy.ts';
import { conversions } from './conversion.ts';
import { brokenPolicy, type Finding } from './finding.ts';
import type { Inspector } from './inspector.ts';
import { setOwner } from './native-owned.ts';
import { deletesMore } from './native-plan.ts';
import { mayDelete, takeStep } from './native-steps.ts';
import { type NativeSurvey, planFiles, surveyNative } from './native-survey.ts';
import { type Change, draft, fileChanges, type Plan, type PlanOptions } from './plan.ts';
import { writeEdit } from './project-file.ts';

export interface ApplyOptions extends PlanOptions {
  /**
   * Which held changes to make: `true` for all, or some fingerprints. Without it only harmless changes are made.
   * A function is shown the plan first, and says whether to make all of it or none.
   */
  readonly approve?: Approve | ((plan: Plan) => boolean | Promise<boolean>);
  /** Called after each step of a conversion, with the number of records that it has converted so far. */
  readonly onProgress?: (policy: string, converted: number) => void;
}

export interface ApplyReport {
  /** False if a change is left, or a problem is an error. */
  readonly ok: boolean;
  readonly store: string;
  readonly applied: readonly Change[];
  /** What a second look at the database still finds to change: held, declined or failed. */
  readonly left: readonly Change[];
  readonly problems: readonly Finding[];
  /** The commands that make the edited files take effect. */
  readonly deploy: readonly string[];
}

async function convert(
  core: Core,
  inspector: Inspector,
  policy: FieldPolicy,
  { onProgress }: ApplyOptions,
): Promise<void> {
  // A converted date is at once within reach of any native rule, also of one that goes against the policy.
  const { problems, steps } = await surveyNative(core, inspector);
  const undercut =
    problems.some(
      ({ collection, code }) => collection === policy.collection && /^native-(sooner|bypass)$/.test(code),
    ) ||
    steps.some((step) => step.ttl.collection === policy.collection && step.action !== 'adopt' && !deletesMore(step));
  if (undercut && policy.format === 'date') {
    throw new ShelflifeError('STORE', 'Nothing was converted, as a native TTL would then delete what a policy keeps.', {
      hint: 'Mend that TTL first.',
    });
  }
  let converted = 0;
  for await (const { rewrites } of conversions(core, inspector, policy)) {
    if (rewrites.length === 0) continue;
    converted += await inspector.rewrite(policy, rewrites);
    onProgress?.(policy.name, converted);
  }
}

/** Edits the project's files, and records whose rules they hold. */
async function editFiles(
  core: Core,
  inspector: Inspector,
  native: NativeSurvey,
): Promise<{ made: Change[]; deploy: string[] }> {
  if (!inspector.files) return { made: [], deploy: [] };
  const allowed = new Set<Policy>();
  for (const { policy } of native.wanted) if (await mayDelete(core, policy)) allowed.add(policy);
  const edits = await planFiles(core, inspector, native, (policy) => allowed.has(policy));
  for (const { policy, ttl } of native.wanted) if (allowed.has(policy)) await setOwner(core, ttl, policy.name);
  for (const edit of edits) await writeEdit(edit);
  for (const rule of native.spent) {
    if (!native.unwanted.some(({ name }) => name === rule.name)) await setOwner(core, rule, undefined);
  }
  return { made: edits.flatMap(fileChanges), deploy: edits.map((edit) => edit.deploy) };
}

/** Makes the changes of `plan`, then reads the database again to see that they are made. */
export async function apply(core: Core, options: ApplyOptions = {}): Promise<ApplyReport> {
  const inspector = await core.store.inspector();
  const { plan, native, steps } = await draft(core, inspector, options);
  const { store } = plan;
  const approve =
    typeof options.approve === 'function'
      ? plan.changes.length === 0 || (await options.approve(plan))
      : options.approve;
  if (typeof options.approve === 'function' && approve !== true) {
    return { ok: false, store, applied: [], left: plan.changes, problems: plan.problems, deploy: [] };
  }

  const applied: Change[] = [];
  const failures: Finding[] = [];
  async function make(policy: Policy, changes: readonly Change[], work: () => Promise<unknown>): Promise<void> {
    if (changes.some(({ held }) => held) && !covers(approve, policy)) return;
    try {
      await work();
      applied.push(...changes);
    } catch (error) {
      failures.push(brokenPolicy(policy, error));
    }
  }
  async function takeSteps(needingApproval: boolean): Promise<void> {
    const { native: ttls } = inspector;
    for (const step of native.steps.filter((one) => (deletesMore(one) || one.action === 'adopt') === needingApproval)) {
      const [change, editor] = [steps.get(step), ttls?.editor];
      if (!ttls || !editor || !(change || step.action === 'adopt')) continue;
      if (needingApproval && !(await mayDelete(core, step.policy))) continue;
      await make(step.policy, change ? [change] : [], () => takeStep(core, ttls, editor, step));
    }
  }
  // By fingerprint, since `update` may have put a form under the same name that the plan did not show.
  const changesOf = (policy: Policy, ...kinds: Change['kind'][]): Change[] =>
    plan.changes.filter(({ fingerprint, kind }) => fingerprint === fingerprintOf(policy) && kinds.includes(kind));

  // What saves records comes first, since an index may take hours to build.
  await takeSteps(false);
  for (const policy of core.policies()) {
    const changes = changesOf(policy, 'approve', 'index');
    if (changes.length > 0) await make(policy, changes, () => core.approve(policy));
  }
  await takeSteps(true);
  const { made, deploy } = await editFiles(core, inspector, native);
  applied.push(...made);
  for (const policy of core.policies()) {
    const changes = changesOf(policy, 'convert');
    if (changes.length > 0 && policy.kind === 'field')
      await make(policy, changes, () => convert(core, inspector, policy, options));
  }

  const after = plan.changes.length === 0 ? plan : (await draft(core, inspector, options)).plan;
  const problems = [...failures, ...after.problems];
  const ok = after.changes.length === 0 && !problems.some(({ severity }) => severity === 'error');
  return { ok, store, applied, left: after.changes, problems, deploy };
}
