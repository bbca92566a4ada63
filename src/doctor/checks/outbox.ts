import type { Core } from '../../engine/core.ts';
import { counted, shellWord } from '../../engine/wording.ts';
import { type Policy, targetOf } from '../../policy/policy.ts';
import type { Finding } from '../finding.ts';

/** No courier runs for a policy that has nothing to feed, so what is left in its outbox would stay for ever. */
export async function checkOutbox(core: Core, policy: Policy): Promise<Finding[]> {
  if (await core.feedsOutbox(policy)) return [];
  const { waiting, parked } = await core.outbox.depth(policy);
  const count = waiting + parked;
  if (count === 0) return [];
  return [
    {
      code: 'stranded-outbox',
      severity: 'warning',
      collection: targetOf(policy),
      policy: policy.name,
      count,
      message: `The outbox of "${policy.name}" holds ${counted(count)}, but the policy no longer has an archive, webhook, cascade or handler to deliver to.`,
      fix: `Put that back for one sweep, or approve the edit and discard them with: shelflife retry ${shellWord(policy.name)} --forget-handler`,
    },
  ];
}
