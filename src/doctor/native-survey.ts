import type { Core } from '../engine/core.ts';
import type { Policy } from '../policy/policy.ts';
import { brokenPolicy, type Finding } from './finding.ts';
import type { Inspector, NativeTtl } from './inspector.ts';
import { type Owned, readOwned } from './native-owned.ts';
import { driftOf, type NativePlan, type NativeStep, planNative } from './native-plan.ts';
import type { FileEdit } from './project-file.ts';
import { coveredCollections, readTtls } from './survey.ts';

/** The native rules of a whole database, against its policies. */
export interface NativeSurvey extends NativePlan {
  /** Rules that shelflife installed, and that no policy asks for any longer. */
  readonly spent: readonly Owned[];
}

const DEPLOY = 'Run `shelflife apply` if you have not, then: firebase deploy --only firestore:indexes';

/** Read-only. Where rules are deployed from files, what the live ones lack is a problem and not a step. */
export async function surveyNative(core: Core, inspector: Inspector): Promise<NativeSurvey> {
  const owned = inspector.native && core.policies().length > 0 ? await readOwned(core) : [];
  const names = new Set([...coveredCollections(core), ...owned.map(({ collection }) => collection)]);
  const { collections, findings } = await readTtls(inspector, [...names]);
  const plans: NativePlan[] = [];
  const problems: Finding[] = [...findings];
  const steps: NativeStep[] = [];
  const unsure = new Set<string>();

  for (const [collection, live] of collections) {
    const unread = live === undefined && inspector.native?.editor !== undefined;
    try {
      if (unread) continue;
      const plan = await planNative(core, inspector.native, { collection, live: live ?? [], owned });
      plans.push(plan);
      problems.push(...plan.problems);
      if (inspector.native?.editor) steps.push(...plan.steps);
      else if (live) problems.push(...plan.steps.flatMap((step) => driftOf(step, DEPLOY)));
    } catch (error) {
      unsure.add(collection);
      problems.push(...core.covering(collection).map((policy) => brokenPolicy(policy, error)));
    }
  }
  const wanted = plans.flatMap((plan) => plan.wanted);
  const unwanted = plans.flatMap((plan) => plan.unwanted);
  const spent = owned.filter(
    ({ policy, collection, name }) =>
      !unsure.has(collection) &&
      (core.policies().some((one) => one.name === policy) || unwanted.some((ttl) => ttl.name === name)) &&
      !wanted.some(({ ttl }) => ttl.name === name && (ttl.collection === collection || !inspector.native?.editor)),
  );
  return { steps, wanted, unwanted, problems, spent };
}

/** The edits to the project's files. A rule is turned on only for a policy that `mayDelete`. */
export async function planFiles(
  core: Core,
  inspector: Inspector,
  { wanted, unwanted, spent }: NativeSurvey,
  mayDelete: (policy: Policy) => boolean,
): Promise<FileEdit[]> {
  if (!inspector.files) return [];
  const live: NativeTtl[] = (await inspector.native?.all?.().catch(() => undefined)) ?? [];
  return inspector.files({
    baseDir: core.baseDir,
    policies: core.policies().filter((policy) => policy.kind === 'field'),
    on: wanted.filter(({ policy }) => mayDelete(policy)).map(({ ttl }) => ttl),
    off: spent,
    live: live.filter((ttl) => !unwanted.some(({ name }) => name === ttl.name)),
  });
}
