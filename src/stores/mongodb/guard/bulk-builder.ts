import type { BulkOperationBase, Document } from 'mongodb';
import { bulkWrite } from './bulk-write.ts';
import { HARMLESS_ON_BULK, override } from './method-lists.ts';
import type { CallOptions, Scope } from './scope.ts';
import { hasOperators } from './written-document.ts';

const [INSERT, DELETE] = [1, 3];

/** A statement as the builder would send it, as an operation of `bulkWrite`. */
function toOperation(batchType: number, statement: Document): Document {
  if (batchType === INSERT) return { insertOne: { document: statement } };
  const { q: filter, u: update, multi, limit, ...options } = statement;
  if (batchType === DELETE) return { [limit === 1 ? 'deleteOne' : 'deleteMany']: { ...options, filter } };
  if (multi) return { updateMany: { ...options, filter, update } };
  if (Array.isArray(update) || hasOperators(update)) return { updateOne: { ...options, filter, update } };
  return { replaceOne: { ...options, filter, replacement: update } };
}

/** The driver's own builder gathers and checks the operations, and the guard's `bulkWrite` runs them. */
export function guardBuilder(scope: Scope, builder: BulkOperationBase, options: CallOptions | undefined): unknown {
  const own = builder.execute.bind(builder);
  const execute = (call?: CallOptions): Promise<unknown> => {
    const state = (builder as Document).s;
    // An empty builder, and one that has run, get the driver's errors.
    if (state.executed || builder.batches.length === 0) return own(call);
    state.executed = true;
    const operations: Document[] = [];
    for (const { batchType, operations: statements, originalIndexes } of builder.batches) {
      for (const [at, place] of originalIndexes.entries()) {
        operations[place] = toOperation(batchType, statements[at] as Document);
      }
    }
    return bulkWrite(scope, operations, { ...options, ...call, ordered: builder.isOrdered });
  };
  return override(builder, { execute }, HARMLESS_ON_BULK);
}
