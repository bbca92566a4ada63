import type { Document } from 'mongodb';
import { matchesWhere } from '../../../policy/expiry.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { fieldsOf } from './written-document.ts';

const NUMBERS = new Set<unknown>(['Decimal128', 'Double', 'Int32', 'Long']);

/** The server compares numbers by their value, whichever class of the driver holds them. */
function comparable(value: unknown): unknown {
  if (typeof value === 'bigint' || NUMBERS.has((value as Document | undefined)?._bsontype))
    return Number(String(value));
  if (Array.isArray(value)) return value.map(comparable);
  const fields = typeof value === 'object' && fieldsOf(value);
  return fields ? Object.fromEntries(Object.entries(fields).map(([key, inner]) => [key, comparable(inner)])) : value;
}

/** Whether the server would find that a document matches the policy's `where`. */
export function matchesOnServer({ where }: FieldPolicy, document: unknown): boolean {
  if (where.length === 0) return true;
  const fields = fieldsOf(document) ?? {};
  const roots = where.map(({ field }) => field.split('.')[0] as string).filter((root) => Object.hasOwn(fields, root));
  return matchesWhere(where, Object.fromEntries(roots.map((root) => [root, comparable(fields[root])])));
}
