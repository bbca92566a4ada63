import type { Core } from '../engine/core.ts';
import type { Trouble } from '../engine/report.ts';
import type { Policy } from '../policy/policy.ts';
/** Runs when an approved policy starts. Keeps its `native` backstop in step, and names a native TTL that undercuts it. */
export async function checkNative(
  _core: Core,
  _policy: Policy,
  _options: { readOnly: boolean },
): Promise<Trouble | undefined> {
  return undefined; // PLACEHOLDER
}
