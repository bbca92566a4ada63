import { HARMLESS_INDEX } from '../engine/approval.ts';
import type { Core } from '../engine/core.ts';
import type { Trouble } from '../engine/report.ts';
import { toTrouble } from '../engine/wording.ts';
import type { Policy } from '../policy/policy.ts';
import type { Finding } from './finding.ts';
import type { NativeTtls } from './inspector.ts';
import { readOwned } from './native-owned.ts';
import { deletesMore, driftOf, type NativeStep, planNative } from './native-plan.ts';
import { mayDelete, takeStep } from './native-steps.ts';

/** Takes a step that needs nobody's say, and gives what is left to report. */
async function keepInStep(core: Core, native: NativeTtls, step: NativeStep, readOnly: boolean): Promise<Finding[]> {
  const { editor } = native;
  const { action, policy, ttl } = step;
  // A backstop that is missing or slow loses nothing, so here it is no cause for alarm.
  if (!editor || !step.managed) return deletesMore(step) ? [] : driftOf(step);
  if (readOnly) return deletesMore(step) ? [] : driftOf(step, 'The next sweep, or `shelflife apply`, mends it.');
  if (deletesMore(step) && !(await mayDelete(core, policy))) return [];

  const builds = (action === 'install' || action === 'remove') && (await editor.builds(action, ttl));
  if (builds && ((await core.sweeper(policy).size()) ?? 0) >= HARMLESS_INDEX) {
    const fix = 'That takes an index build on a large collection. Run: shelflife apply';
    if (action === 'install') return driftOf(step, fix);
    await editor.disarm(ttl);
    const message = `The lifetime of ${ttl.title} has been set to its greatest, so it deletes nothing, but it is still there.`;
    return driftOf(step, fix).map((finding) => ({ ...finding, message }));
  }
  await takeStep(core, native, editor, step);
  return [];
}

/** Runs when an approved policy starts. Keeps its `native` backstop in step, and names a native TTL that undercuts it. */
export async function checkNative(
  core: Core,
  policy: Policy,
  { readOnly }: { readOnly: boolean },
): Promise<Trouble | undefined> {
  if (policy.kind !== 'field') return undefined;
  try {
    const { native } = await core.store.inspector();
    if (!native) return undefined;
    const { collection } = policy;
    // Sweeping needs no right to read the native rules.
    const live = await native.list(collection).catch((error: unknown) => {
      if (policy.native && native.editor) throw error;
    });
    if (!policy.native && !live?.length) return undefined;

    const owned = live?.length ? await readOwned(core) : [];
    const { steps, problems } = await planNative(core, native, { collection, live: live ?? [], owned });
    const left = problems.filter((problem) => problem.policy === policy.name);
    for (const step of steps) {
      if (step.policy.name === policy.name) left.push(...(await keepInStep(core, native, step, readOnly)));
    }
    const worst = left.find(({ code }) => code !== 'native-refused') ?? left[0];
    return (
      worst && {
        code: worst.code === 'native-refused' ? 'UNSUPPORTED' : 'STORE',
        message: worst.message,
        hint: worst.fix,
      }
    );
  } catch (error) {
    return toTrouble(error);
  }
}
