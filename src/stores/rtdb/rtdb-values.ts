import type { DataSnapshot } from 'firebase-admin/database';
import type { FieldPolicy } from '../../policy/policy.ts';
import { fieldPath, join, segmentsOf } from './rtdb-keys.ts';

/** A text, number or boolean, by its path below a record. */
export type Leaf = readonly [path: string, value: unknown];

export const isNode = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** A stored value as the policy reads it: with its key as the field `$key`, where that holds the time. */
export function asRecord(policy: FieldPolicy, key: string, value: unknown): unknown {
  return policy.format === 'pushId' && value !== null ? { ...(isNode(value) && value), $key: key } : value;
}

/** The places below a record on which its expiry depends. */
export function decidingPaths(policy: FieldPolicy): string[] {
  const fields = [policy.field, ...policy.where.map(({ field }) => field)];
  return [...new Set(fields.filter((field) => field !== '$key').map(fieldPath))];
}

/** In the query's order, which `val()` loses. */
export function childrenOf(snapshot: DataSnapshot): DataSnapshot[] {
  const children: DataSnapshot[] = [];
  snapshot.forEach((child) => void children.push(child));
  return children;
}

export function* leavesOf(value: unknown, path = ''): Generator<Leaf> {
  if (isNode(value)) for (const [key, child] of Object.entries(value)) yield* leavesOf(child, join(path, key));
  else if (value !== null) yield [path, value];
}

/** A node as `val()` gives it: an array if its keys fill more than half of 0 to the largest. */
export function shaped(entries: readonly (readonly [string, unknown])[]): unknown {
  if (entries.length === 0) return null;
  const dense = entries.every(([key]) => /^(0|[1-9]\d*)$/.test(key) && Number(key) < 2 * entries.length);
  return dense ? Object.assign([], Object.fromEntries(entries)) : Object.fromEntries(entries);
}

/** The value that has these leaves. Where two of them clash, the later wins. */
export function fromLeaves(leaves: Iterable<Leaf>): unknown {
  type Branch = Map<string, unknown>;
  const top: Branch = new Map();
  for (const [path, value] of leaves) {
    const keys = ['', ...segmentsOf(path)];
    const last = keys.pop() as string;
    const below = (node: Branch, key: string): Branch =>
      (node.get(key) instanceof Map ? node : node.set(key, new Map())).get(key) as Branch;
    keys.reduce(below, top).set(last, value);
  }
  const build = (node: unknown): unknown =>
    node instanceof Map ? shaped([...node].map(([key, child]) => [key, build(child)])) : node;
  return build(top.get('') ?? null);
}
