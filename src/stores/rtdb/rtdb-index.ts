import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { hasCode } from './rtdb-errors.ts';
import { fieldPath, isWildcard, join, segmentsOf } from './rtdb-keys.ts';
import { firstOf, parentsOf } from './rtdb-listing.ts';

export interface IndexRule {
  /** The keys that lead from "rules" to the rule, with the policy's own wildcards. */
  readonly path: readonly string[];
  readonly indexOn: string;
}

/** The `.indexOn` that a policy needs. Keys need none. */
export function indexRuleOf(policy: FieldPolicy): IndexRule | undefined {
  return policy.format === 'pushId'
    ? undefined
    : { path: segmentsOf(policy.collection), indexOn: fieldPath(policy.field) };
}

/** The database's refusal of a query, with the rule to add if it lacked an index. */
export function withIndexRule(policy: FieldPolicy, error: unknown): unknown {
  const rule = indexRuleOf(policy);
  if (!rule || !hasCode(error, 'NO_INDEX')) return error;
  const text = rule.path.reduceRight(
    (inner, key) => `${JSON.stringify(key)}: { ${inner} }`,
    `".indexOn": [${JSON.stringify(rule.indexOn)}]`,
  );
  return new ShelflifeError(
    'NO_INDEX',
    `/${rule.path.join('/')} has no .indexOn for "${rule.indexOn}", so each query would download all of it.`,
    {
      hint: `Add this under "rules" in database.rules.json, and deploy it: ${text}`,
      cause: error,
    },
  );
}

/** Throws if `parent` lacks the policy's index, by a query that matches next to nothing. */
export async function checkIndex(connection: RtdbConnection, policy: FieldPolicy, parent: string): Promise<void> {
  const rule = indexRuleOf(policy);
  if (!rule) return;
  try {
    await connection.get(parent, (node) => node.orderByChild(rule.indexOn).equalTo(-Number.MAX_VALUE).limitToFirst(1));
  } catch (error) {
    if (!hasCode(error, 'TOO_BIG')) throw withIndexRule(policy, error);
  }
}

/** Throws if the policy's collection lacks its index. A rule for a wildcard also holds for a key that is not there yet. */
export async function checkCollectionIndex(connection: RtdbConnection, policy: FieldPolicy): Promise<undefined> {
  const unborn = join(...segmentsOf(policy.collection).map((segment) => (isWildcard(segment) ? '_' : segment)));
  const [parent = unborn] = await firstOf(parentsOf(connection, policy.collection), 1);
  await checkIndex(connection, policy, parent);
}
