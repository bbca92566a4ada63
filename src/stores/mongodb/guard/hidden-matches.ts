import type { Document } from 'mongodb';
import type { Core } from '../../../engine/core.ts';
import { pendingLead } from '../../../engine/pending-edit.ts';
import type { ShelflifeError } from '../../../policy/error.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { expiredFilters, nowIn, without } from './hiding.ts';
import { type CallOptions, policiesOf, type Scope } from './scope.ts';

/** An update, replacement or delete, by the name of its method, with its filter among its options. */
export interface Operation {
  readonly name: string;
  readonly model: Document;
}

/** Any other says that it has matched nothing. These would leave a record out, or double it, and seem to succeed. */
const missesSilently = ({ name, model }: Operation): boolean =>
  name === 'updateMany' || name.startsWith('delete') || Boolean(model.upsert);

/** The shelves whose user may not read the approvals. A miss destroys nothing, so their writes go ahead. */
const barred = new WeakSet<Core>();

async function leadOf(core: Core, policy: FieldPolicy): Promise<number> {
  try {
    return await pendingLead(core, policy);
  } catch (error) {
    if ((error as ShelflifeError).code !== 'PERMISSION') throw error;
    barred.add(core);
    return 0;
  }
}

async function checkMatches(scope: Scope, operations: readonly Operation[], call: CallOptions): Promise<void> {
  const { handle, core } = scope;
  for (const policy of policiesOf(scope)) {
    const lead = await leadOf(core, policy);
    if (lead === 0) continue;
    const now = await nowIn(scope);
    const expired = expiredFilters(scope, [policy], now);
    const agreed = Number.isFinite(lead) ? expiredFilters(scope, [policy], now - lead) : [];
    for (const { model } of operations) {
      const hidden = await handle.findOne(without({ $and: [model.filter, ...expired] }, agreed) as Document, {
        session: call.session,
        let: call.let,
        collation: model.collation,
        readPreference: 'primary',
        projection: { _id: 1 },
        raw: false,
      });
      if (!hidden) continue;
      await core.requireApproval(policy);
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
  if (risky.length === 0 || barred.has(scope.core)) return undefined;
  const isSettled = policiesOf(scope).every((policy) => pendingLead(scope.core, policy) === 0);
  return isSettled ? undefined : checkMatches(scope, risky, call);
}
