import type { CollationOptions, Document } from 'mongodb';
import { CODES, onCode } from '../mongodb-errors.ts';
import { SIMPLE } from '../mongodb-filter.ts';
import type { Scope } from './scope.ts';

export interface UniqueIndex {
  readonly name: string;
  readonly fields: readonly string[];
  readonly partial: Document | undefined;
  readonly sparse: boolean;
  readonly collation: CollationOptions;
  /** A hidden index still refuses duplicates, but a query cannot be told to use it. */
  readonly hint: string | undefined;
}

/** The collection's unique indexes as they are now, with that on `_id`. */
export async function listUniqueIndexes({ handle }: Scope): Promise<UniqueIndex[]> {
  const indexes = await handle.indexes({ raw: false, promoteValues: true }).catch(onCode(CODES.noNamespace, []));
  return indexes
    .filter(({ unique, name }) => unique || name === '_id_')
    .map(({ name = '', key, partialFilterExpression, sparse, collation, hidden }) => ({
      name,
      fields: Object.keys(key),
      partial: partialFilterExpression,
      sparse: Boolean(sparse),
      collation: collation ?? SIMPLE,
      hint: hidden ? undefined : name,
    }));
}
