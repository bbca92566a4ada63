import type { Collection, Document } from 'mongodb';
import type { AnyDocument } from './mongodb-connection.ts';
import { CODES, onCode } from './mongodb-errors.ts';

/** Atomically puts `next` in place of the document that matches `expected`. `undefined` is "none" for both. */
export async function swapDocument(
  collection: Collection<AnyDocument>,
  _id: string,
  expected: Document | undefined,
  next: Document | undefined,
): Promise<boolean> {
  if (expected) {
    const filter = { ...expected, _id };
    if (next) return (await collection.replaceOne(filter, next)).matchedCount === 1;
    return (await collection.deleteOne(filter)).deletedCount === 1;
  }
  if (!next) return (await collection.findOne({ _id })) === null;
  return collection.insertOne({ _id, ...next }).then(() => true, onCode(CODES.duplicateKey, false));
}
