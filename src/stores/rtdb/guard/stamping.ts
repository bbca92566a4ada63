import { ShelflifeError } from '../../../policy/error.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { StampedField } from '../../../policy/stamped-field.ts';
import { matchesWhere } from '../../../policy/where.ts';
import { isWildcard } from '../rtdb-keys.ts';
import { asRecord, isNode } from '../rtdb-values.ts';
import { type Cover, narrowed, type Path } from './coverage.ts';

/** One place that a write replaces. `value` is a copy, which is stamped in place. */
export interface Change {
  readonly path: Path;
  value: unknown;
}

/** The SDK reads a value when it is called, and the guard calls it later. A Date stays, to be refused by name. */
export function copyOf(value: unknown): unknown {
  if (!isNode(value) || value instanceof Date) return value;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, copyOf(child)]));
}

/** The database stores nothing for null, nor for an object that holds only that. */
export const isSomething = (value: unknown): boolean =>
  isNode(value) && !(value instanceof Date) ? Object.values(value).some(isSomething) : value !== null;

const isLeaf = (value: unknown): boolean => !isNode(value) || '.sv' in value || '.value' in value;

export const below = (value: unknown, keys: Path): unknown =>
  keys.reduce((node, key) => (isNode(node) ? node[key] : undefined), value);

/** The policy's records in a value that is at or above their depth. */
export function* recordsIn(cover: Cover, path: Path, value: unknown): Generator<[path: Path, record: unknown]> {
  if (path.length === cover.depth) {
    if (isSomething(value)) yield [path, value];
  } else if (isNode(value) && !isLeaf(value)) {
    const segment = cover.pattern[path.length] ?? '$any';
    for (const key of isWildcard(segment) ? Object.keys(value) : [segment]) {
      if (!key.startsWith('.') && value[key] !== undefined) yield* recordsIn(cover, [...path, key], value[key]);
    }
  }
}

/** A value like the one that the server will store for a time. `adds` says that the field holds a time to add to. */
export function storedTime(policy: FieldPolicy, value: unknown, now: number, adds = false): unknown {
  const server = below(value, ['.sv']);
  const increment = below(server, ['increment']);
  if (adds && increment !== undefined && policy.format !== 'iso') return undefined;
  return server === 'timestamp' ? now : (increment ?? below(value, ['.value']) ?? value);
}

/** Puts a stamp at `keys` in a value that lacks it. */
export function insert(policy: FieldPolicy, value: unknown, [key, ...rest]: Path, stamp: unknown): unknown {
  if (key === undefined) return stamp;
  if (value !== undefined && value !== null && isLeaf(value)) {
    throw new ShelflifeError(
      'USAGE',
      `A plain value has no room for "${policy.field}": the policy "${policy.name}" would never expire it.`,
      {
        hint: 'Write an object, as in { value }.',
      },
    );
  }
  const node = (value ?? {}) as Record<string, unknown>;
  return Object.assign(node, { [key]: insert(policy, node[key], rest, stamp) });
}

/** Each whole record in a change, with what decides its stamp. `terms` is all of that, as text. */
function* timesIn(cover: Cover, covers: readonly Cover[], { path, value }: Change) {
  for (const [place, record] of recordsIn(cover, path, value)) {
    const policies = narrowed(covers, place).flatMap(({ policy, depth }) => (depth === cover.depth ? policy : []));
    const read = (policy: FieldPolicy): unknown => asRecord(policy, place.at(-1) as string, record);
    const matches = (policy: FieldPolicy): boolean => matchesWhere(policy.where, read(policy));
    const time = below(read(cover.policy), cover.policy.field.split('.'));
    const terms = (): string => JSON.stringify([cover.policy.name, place, time, policies.map(matches)]);
    yield { record, policies, matches, time, terms };
  }
}

/** How the records in a stored value stand to their policies, for `stampRecords`. */
export const termsIn = (covers: readonly Cover[], stored: Change): Set<string> =>
  new Set(covers.flatMap((cover) => Array.from(timesIn(cover, covers, stored), ({ terms }) => terms())));

/**
 * Checks, and stamps in place, each whole record that a change writes. An explicit null means "never".
 * A record that stands as it did `before` is left alone: if it had no time, it was never to expire.
 */
export function stampRecords(
  cover: Cover,
  covers: readonly Cover[],
  change: Change,
  now: number,
  before?: ReadonlySet<string>,
): void {
  for (const { record, policies, matches, time, terms } of timesIn(cover, covers, change)) {
    if (before?.has(terms())) continue;
    const field = new StampedField(cover.policy.field, policies, now);
    field.check((policy) => storedTime(policy, time, now), matches);
    const stamp = time === undefined ? field.stamp(matches) : undefined;
    if (stamp !== undefined) insert(cover.policy, record, field.path, stamp);
  }
}
