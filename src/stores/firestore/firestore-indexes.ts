import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { Scalar } from '../../policy/where.ts';
import { groupIdOf, isGroup } from './firestore-paths.ts';

type Scope = 'COLLECTION' | 'COLLECTION_GROUP';
type Mode = { order: 'ASCENDING' | 'DESCENDING' } | { arrayConfig: 'CONTAINS' };

/** Entries in the form of firestore.indexes.json. */
export interface IndexEntries {
  indexes: { collectionGroup: string; queryScope: Scope; fields: ({ fieldPath: string } & Mode)[] }[];
  fieldOverrides: { collectionGroup: string; fieldPath: string; indexes: ({ queryScope: Scope } & Mode)[] }[];
}

/** A query has at most 30 alternatives, and each value takes two. */
const MOST_VALUES = 15;
const ASCENDING = { order: 'ASCENDING' } as const;
const CONTAINS = { arrayConfig: 'CONTAINS' } as const;

/**
 * The first condition of `where` that a query can test without missing a record. Firestore has no way to match a
 * missing field (so no null, `$ne` or `$nin`) or a path through an array, and compares times more finely than we do.
 */
export function pushedCondition({
  where,
  field: timeField,
}: FieldPolicy): { field: string; values: Scalar[] } | undefined {
  for (const { field, operator, value } of where) {
    if ((operator !== '$eq' && operator !== '$in') || field.includes('.') || field === timeField) continue;
    const values = [value].flat();
    const plain = values.every((one) => typeof one !== 'object');
    if (plain && values.length > 0 && values.length <= MOST_VALUES) return { field, values };
  }
  return undefined;
}

/** Names as a field path of Firestore's own, which quotes all but plain ones. */
export function quoteFieldPath(names: readonly string[]): string {
  return names.map((name) => (/^[a-z_]\w*$/i.test(name) ? name : `\`${name.replace(/[\\`]/g, '\\$&')}\``)).join('.');
}

/**
 * The indexes that serve a policy's queries. The override repeats the automatic indexes, which it would otherwise
 * remove. Outside a collection group it adds nothing to them, and is needed only where the field was exempted.
 */
export function indexesFor(policy: FieldPolicy): IndexEntries {
  const collectionGroup = groupIdOf(policy.collection);
  const queryScope: Scope = isGroup(policy.collection) ? 'COLLECTION_GROUP' : 'COLLECTION';
  const fieldPath = quoteFieldPath(policy.field.split('.'));
  const pushed = pushedCondition(policy);
  if (pushed) {
    const indexes = [ASCENDING, CONTAINS].map((mode) => ({
      collectionGroup,
      queryScope,
      fields: [
        { fieldPath: quoteFieldPath([pushed.field]), ...mode },
        { fieldPath, ...ASCENDING },
      ],
    }));
    return { indexes, fieldOverrides: [] };
  }
  const automatic = [ASCENDING, { order: 'DESCENDING' } as const, CONTAINS];
  const indexes = [
    ...automatic.map((mode) => ({ ...mode, queryScope: 'COLLECTION' as Scope })),
    ...(queryScope === 'COLLECTION_GROUP' ? [{ ...ASCENDING, queryScope }] : []),
  ];
  return { indexes: [], fieldOverrides: [{ collectionGroup, fieldPath, indexes }] };
}

/** Gives Firestore's complaint about a missing index the entries to add. Any other error stays as it is. */
export function withIndexEntries(error: unknown, policy: FieldPolicy): unknown {
  if (!(error instanceof ShelflifeError) || error.code !== 'NO_INDEX') return error;
  const subject = `The index on "${policy.field}" of ${policy.collection}`;
  if (/building|not ready/.test(error.message)) {
    return new ShelflifeError('NO_INDEX', `${subject} is still being built.`, { hint: 'Wait for it.', cause: error });
  }
  const { indexes, fieldOverrides } = indexesFor(policy);
  const entries = JSON.stringify(indexes.length > 0 ? { indexes } : { fieldOverrides });
  return new ShelflifeError('NO_INDEX', `${subject} is missing.`, {
    hint: `Add ${entries} to firestore.indexes.json, then run: firebase deploy --only firestore:indexes`,
    cause: error,
  });
}
