// Handles hide by an edited policy at once, since hiding can be undone. So until the edit is approved, what they hide
// may be live data, and no write may destroy or miss it. Such a write goes by `Core.evict`, which asks for approval.
import { formOf, keepsAsLong, type PolicyForm } from '../policy/form.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import type { Core } from './core.ts';

type Answer = boolean | Promise<boolean>;

const answers = new WeakMap<FieldPolicy, { answer: Answer; until: number }>();

/** What becomes of a removed record plays no part in what is hidden. */
function hidesMore(next: PolicyForm, before: PolicyForm): boolean {
  const { cascade, copies, archiveKeep } = before;
  return !keepsAsLong({ ...next, cascade, copies, archiveKeep }, before);
}

/**
 * Whether the policy is an unapproved edit that expires records which the approved form keeps. A form that is once
 * found not to be one is trusted from then on, so a process reads the ledger once, unless an edit is pending.
 */
export function isPendingEdit(core: Core, policy: FieldPolicy): Answer {
  const known = answers.get(policy);
  if (known && (known.answer === false || performance.now() < known.until)) return known.answer;
  const asked: { answer: Answer; until: number } = {
    until: performance.now() + core.clock.life,
    answer: core.ledger.policy(policy.name).then(
      ({ approved }) => (asked.answer = approved !== undefined && hidesMore(formOf(policy), approved.form)),
      (error: unknown) => {
        asked.until = 0;
        throw error;
      },
    ),
  };
  answers.set(policy, asked);
  return asked.answer;
}

/** Whether a write must look for an expired record and evict it, where it could otherwise simply replace it. */
export function mustEvict(core: Core, policy: FieldPolicy): Answer {
  const feeds = core.feedsOutbox(policy);
  if (feeds === true) return true;
  const pending = isPendingEdit(core, policy);
  if (feeds === false && pending === false) return false;
  return Promise.all([feeds, pending]).then((both) => both.includes(true));
}
