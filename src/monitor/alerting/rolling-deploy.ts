import type { Core } from '../../engine/core.ts';
import { isLive } from '../../engine/lease.ts';
import { fingerprintOf } from '../../policy/form.ts';
import type { Condition, Incident } from './incident.ts';

/**
 * In a rolling deploy, workers run two forms of a policy and disagree on whether it is held. An old worker's hold is
 * no news while others run the approved form, and its "all is well" does not end the hold of the new form.
 */
export async function isOutvoted(
  core: Core,
  name: string,
  seen: Condition | null,
  open: Incident | undefined,
): Promise<boolean> {
  const policy = core.policies().find((one) => one.name === name);
  const isDisputed = seen ? !open : open && policy && open.fingerprint !== fingerprintOf(policy);
  if (!isDisputed) return false;

  const [{ policies, workers }, now] = await Promise.all([core.ledger.snapshot(), core.store.now()]);
  const { approved, superseded = [] } = policies.get(name) ?? {};
  const isRun = (fingerprint = ''): boolean =>
    [...workers.values()].some((worker) => isLive(worker, now) && worker.runs.includes(fingerprint));
  if (seen) return superseded.includes(seen.fingerprint ?? '') && isRun(approved?.fingerprint);
  return open?.fingerprint !== approved?.fingerprint && isRun(open?.fingerprint);
}
