import { isApproved } from '../engine/approval.ts';
import type { Core } from '../engine/core.ts';
import type { Policy } from '../policy/policy.ts';
import type { NativeEditor, NativeTtls } from './inspector.ts';
import { nativeKeep } from './native-meaning.ts';
import { setOwner } from './native-owned.ts';
import type { NativeStep } from './native-plan.ts';

/** Whether the database may be told to delete for the policy: no more than a sweep could at this moment. */
export async function mayDelete(core: Core, policy: Policy): Promise<boolean> {
  const entry = await core.ledger.policy(policy.name);
  return isApproved(entry, policy) && !entry.paused;
}

/** A rule is recorded before it is made and forgotten after it is gone, so a crash leaves none that is not known. */
export async function takeStep(core: Core, native: NativeTtls, editor: NativeEditor, step: NativeStep): Promise<void> {
  const { action, policy, managed } = step;
  if (action === 'remove') {
    await editor.remove(step.ttl);
    await setOwner(core, step.ttl, undefined);
    if (await mayDelete(core, policy)) await core.sweeper(policy).prepare();
    return;
  }
  // Since the step was planned, the policy may have got the index that is to be converted.
  const ttl = action === 'install' ? await native.describe(policy) : step.ttl;
  if (managed) await setOwner(core, ttl, policy.name);
  if (action === 'install') await editor.install(ttl);
  if (action === 'retime') await editor.retime(ttl, nativeKeep(policy));
}
