import { createHash } from 'node:crypto';
import { type CascadeLink, type Policy, targetOf } from './policy.ts';
import type { Format } from './time-format.ts';

/** All in a policy that decides what is deleted and what is left of it. This is what gets approved, and stored. */
export interface PolicyForm {
  readonly kind: Policy['kind'];
  readonly target: string;
  readonly field: string | null;
  readonly format: Format | null;
  /** The zone, where it changes how a stored time or a name is read. */
  readonly zone: string | null;
  readonly keep: number;
  /** One JSON text a condition, sorted. */
  readonly where: readonly string[];
  /** One JSON text a link, with the links that lead to it, sorted. */
  readonly cascade: readonly string[];
  /** Where a copy of each removed record goes. */
  readonly copies: readonly ('archive' | 'webhook')[];
  /** How long archive files are kept, if they ever go. */
  readonly archiveKeep: number | null;
}

function linkPaths(links: readonly CascadeLink[], above: readonly string[]): string[] {
  return links.flatMap(({ collection, foreignKey, cascade }) => {
    const path = [...above, collection, foreignKey];
    return [JSON.stringify(path), ...linkPaths(cascade, path)];
  });
}

const exact = (value: unknown): unknown => (value instanceof Date ? { $date: value.getTime() } : value);

export function formOf(policy: Policy): PolicyForm {
  const copies = (['archive', 'webhook'] as const).filter((copy) => policy[copy]);
  const base = {
    kind: policy.kind,
    target: targetOf(policy),
    keep: policy.keep,
    copies,
    archiveKeep: policy.archive?.keep ?? null,
  };
  if (policy.kind === 'partitions') {
    return { ...base, field: null, format: null, zone: policy.timeZone, where: [], cascade: [] };
  }
  const where = policy.where.map(({ field, operator, value }) =>
    JSON.stringify([field, operator, Array.isArray(value) ? value.map(exact) : exact(value)]),
  );
  return {
    ...base,
    field: policy.field,
    format: policy.format,
    zone: policy.format === 'iso' ? (policy.textZone ?? null) : null,
    where: where.sort(),
    cascade: policy.cascade === 'subcollections' ? ['"subcollections"'] : linkPaths(policy.cascade ?? [], []).sort(),
  };
}

const fingerprints = new WeakMap<Policy, string>();

/** A short name for one form of one policy. Stored approvals depend on how it is computed. */
export function fingerprintOf(policy: Policy): string {
  let fingerprint = fingerprints.get(policy);
  if (fingerprint === undefined) {
    const { kind, target, field, format, zone, keep, where, cascade, copies, archiveKeep } = formOf(policy);
    const text = JSON.stringify([
      policy.name,
      kind,
      target,
      field,
      format,
      zone,
      keep,
      where,
      cascade,
      copies,
      archiveKeep,
    ]);
    fingerprint = createHash('sha256').update(text).digest('hex').slice(0, 12);
    fingerprints.set(policy, fingerprint);
  }
  return fingerprint;
}

const within = (part: readonly string[], whole: readonly string[]): boolean => part.every((one) => whole.includes(one));

/** Whether each condition of `before` is still there, or has only become stricter. */
function sparesAsMany(next: readonly string[], before: readonly string[]): boolean {
  const parse = (text: string): { key: string; operator: string; values: string[] } => {
    const [field, operator, value] = JSON.parse(text) as [string, string, unknown];
    const family = { $eq: '$in', $ne: '$nin' }[operator] ?? operator;
    return { key: field, operator: family, values: [value].flat().map((one) => JSON.stringify(one)) };
  };
  const stricter = next.map(parse);
  return before.map(parse).every((old) =>
    stricter.some(({ key, operator, values }) => {
      if (key !== old.key || operator !== old.operator) return false;
      return operator === '$nin' ? within(old.values, values) : within(values, old.values);
    }),
  );
}

/** Whether `next` deletes archive files that `before` would have kept. */
export function shortensArchive(next: PolicyForm, before: PolicyForm): boolean {
  return before.copies.includes('archive') && (next.archiveKeep ?? Infinity) < (before.archiveKeep ?? Infinity);
}

/** Whether `next` can never lose a record that `before` would have kept. */
export function keepsAsLong(next: PolicyForm, before: PolicyForm): boolean {
  return (
    (['kind', 'target', 'field', 'format', 'zone'] as const).every((key) => next[key] === before[key]) &&
    next.keep >= before.keep &&
    sparesAsMany(next.where, before.where) &&
    within(next.cascade, before.cascade) &&
    within(before.copies, next.copies) &&
    !shortensArchive(next, before)
  );
}
