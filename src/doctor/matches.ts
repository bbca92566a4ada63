import type { FieldPolicy } from '../policy/policy.ts';
import { matchesWhere } from '../policy/where.ts';
import type { Inspector, StoredRecord } from './inspector.ts';

/** Whether a record matches the policy's `where`, as the store itself sees it. */
export async function matches(inspector: Inspector, policy: FieldPolicy, record: StoredRecord): Promise<boolean> {
  if (policy.where.length === 0) return true;
  return inspector.matches ? inspector.matches(policy, record) : matchesWhere(policy.where, record.data);
}
