// Handles hide by an edited policy at once, since hiding can be undone. So until the edit is approved, what they hide
// may be live data, and no write may destroy or miss it. Such a write goes by `Core.evict`, which asks for approval.
import { isDeepStrictEqual } from 'node:util';
import { formOf, keepsAsLong, type PolicyForm } from '../policy/form.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import type { Core } from './core.ts';

type Lead = number | Promise<number>;

const leads = new WeakMap<FieldPolicy, { lead: Lead; until: number }>();

/** How much sooner the policy expires a record than the approved form: Infinity if that may never expire it. */
function leadOver(approved: PolicyForm, policy: FieldPolicy): number {
  const keep = Math.max(policy.keep, approved.keep);
  // What becomes of a removed record plays no part in what is hidden.
  const { cascade, copies, archiveKeep } = approved;
  const delayed = { ...formOf(policy), keep, cascade, copies, archiveKeep };
  return keepsAsLong(delayed, approved) ? keep - policy.keep : Number.POSITIVE_INFINITY;
}

/** How long after its deadline the policy can remove a record just as the approved form would. It may be Infinity. */
export function agreedDelay(approved: PolicyForm | undefined, policy: FieldPolicy): number {
  const { cascade, copies } = formOf(policy);
  const isSameFate = approved && isDeepStrictEqual([cascade, copies], [approved.cascade, approved.copies]);
  return isSameFate ? leadOver(approved, policy) : Number.POSITIVE_INFINITY;
}

/**
 * For how long the policy, as an unapproved edit, hides a record that the approved form keeps. A form that once gives
 * 0 is trusted from then on, so a process reads the ledger once, unless an edit is pending.
 */
export function pendingLead(core: Core, policy: FieldPolicy): Lead {
  const known = leads.get(policy);
  if (known && (known.lead === 0 || performance.now() < known.until)) return known.lead;
  const asked: { lead: Lead; until: number } = {
    until: performance.now() + core.clock.life,
    lead: core.ledger.policy(policy.name).then(
      ({ approved }) => (asked.lead = approved ? leadOver(approved.form, policy) : 0),
      (error: unknown) => {
        asked.until = 0;
        throw error;
      },
    ),
  };
  leads.set(policy, asked);
  return asked.lead;
}

/** Whether a write must look for an expired record and evict it, where it could otherwise simply replace it. */
export function mustEvict(core: Core, policy: FieldPolicy): boolean | Promise<boolean> {
  const feeds = core.feedsOutbox(policy);
  if (feeds === true) return true;
  const lead = pendingLead(core, policy);
  if (feeds === false && lead === 0) return false;
  return Promise.all([feeds, lead]).then((both) => both.some(Boolean));
}
