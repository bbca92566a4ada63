import type { Document } from 'mongodb';
import { isPendingEdit } from '../../../engine/pending-edit.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { expiredFilters, nowIn } from './hiding.ts';
import { forStore } from './make-way.ts';
import { type CallOptions, policiesOf, type Scope } from './scope.ts';

/** An update, replacement or delete, by the name of its method, with its filter among its options. */
export interface Operation {
  readonly name: string;
  readonly model: Document;
}

/** Any other says that it has matched nothing. These would leave a record out, or double it, and seem to succeed. */
const missesSilently = ({ name, model }: Operation): boolean =>
  name === 'updateMany' || name.startsWith('delete') || Boolean(model.upsert);

async function evictMatches(scope: Scope, operations: readonly Operation[], call: CallOptions): Promise<void> {
  const { handle, core } = scope;
  for (const policy of policiesOf(scope)) {
    if (!(await isPendingEdit(core, policy))) continue;
    const expired = expiredFilters(scope, [policy], await nowIn(scope));
    for (const { model } of operations) {
      const hidden = await handle.findOne(
        { $and: [model.filter, ...expired] },
        {
          session: call.session,
          let: call.let,
          collation: model.collation,
          readPreference: 'primary',
          projection: { _id: 1 },
          raw: false,
        },
      );
      if (!hidden) continue;
      // If this does not throw, the edit is approved by now.
      await core.evict(policy, forStore(scope, [hidden._id]));
      break;
    }
  }
}

/** Rejects with `HELD` if an operation would miss a record that an edit hides while it is held. */
export function checkHiddenMatches(
  scope: Scope,
  operations: readonly Operation[],
  call: CallOptions,
): Promise<void> | undefined {
  const risky = operations.filter(missesSilently);
  const isSettled = (policy: FieldPolicy): boolean => isPendingEdit(scope.core, policy) === false;
  return risky.length === 0 || policiesOf(scope).every(isSettled) ? undefined : evictMatches(scope, risky, call);
}
