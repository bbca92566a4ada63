import type { Database, Query, Reference } from 'firebase-admin/database';
import type { Core } from '../../../engine/core.ts';
import { ShelflifeError } from '../../../policy/error.ts';
import { deadlineOf } from '../../../policy/expiry.ts';
import { prefixOf } from '../../../policy/partition-pattern.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { agrees, segmentsOf } from '../rtdb-keys.ts';
import { asRecord, decidingPaths, fromLeaves, type Leaf } from '../rtdb-values.ts';
import { NEVER } from '../rtdb-window.ts';
import type { Listeners } from './listeners.ts';
import type { WriteQueue } from './write-queue.ts';

/** Keys from the root. */
export type Path = readonly string[];

/** What the guarded handles on one instance share. */
export interface Scope {
  readonly core: Core;
  readonly database: Database;
  readonly writes: WriteQueue;
  readonly listeners: Listeners;
  guard(reference: Reference): Reference;
}

/** A policy whose records are at, below or above some path. They are `depth` keys from the root. */
export interface Cover {
  readonly policy: FieldPolicy;
  readonly pattern: Path;
  readonly depth: number;
}

export const pathOf = (query: Query): Path =>
  segmentsOf(query.toString().replace(/^\w+:\/\/[^/]+/, '')).map(decodeURIComponent);

export const narrowed = (covers: readonly Cover[], path: Path): Cover[] =>
  covers.filter(({ pattern }) => agrees(pattern, path));

const known = new WeakMap<FieldPolicy, Cover>();

function coverOf(policy: FieldPolicy): Cover {
  if (!known.has(policy)) {
    const pattern = segmentsOf(policy.collection);
    known.set(policy, { policy, pattern, depth: pattern.length + 1 });
  }
  return known.get(policy) as Cover;
}

export function coversOf(core: Core, path: Path): Cover[] {
  return core.policies().flatMap((policy) => {
    if (policy.kind === 'field') {
      const cover = coverOf(policy);
      return agrees(cover.pattern, path) ? cover : [];
    }
    const mayBe = (segment: string, key: string): boolean =>
      segment.includes('{')
        ? key.startsWith(prefixOf(segment)) && /^\d/.test(key.slice(prefixOf(segment).length))
        : agrees([segment], [key]);
    if (
      !segmentsOf(policy.pattern.text).every((segment, at) => at >= path.length || mayBe(segment, path[at] as string))
    )
      return [];
    throw new ShelflifeError(
      'UNSUPPORTED',
      `/${path.join('/')} cannot be guarded: it takes in the partitions of the policy "${policy.name}", which expire by their names.`,
      {
        hint: `Use shelf.partitioned('${policy.name}') for these, and a narrower reference for other data.`,
      },
    );
  });
}

export function deadlineIn(policy: FieldPolicy, key: string, value: unknown): number {
  const deadline = deadlineOf(policy, asRecord(policy, key, value));
  return typeof deadline === 'number' ? deadline : NEVER;
}

/**
 * A read that the application has not asked for. The answer to a `get` can overwrite a newer change in the cache that
 * the application's listeners share.
 */
export const peek = async (place: Query): Promise<unknown> => (await place.once('value')).val();

/** The record above a place, of which only the fields that decide its expiry are read: the rest may be large. */
export class Gate {
  readonly policy: FieldPolicy;
  readonly record: Reference;
  readonly fields: readonly string[];
  readonly values = new Map<string, unknown>();

  constructor(from: Query, { policy, depth }: Cover, path: Path) {
    this.policy = policy;
    this.record = from.ref.root.child(path.slice(0, depth).join('/'));
    this.fields = decidingPaths(policy);
  }

  async read(): Promise<this> {
    await Promise.all(this.fields.map(async (field) => this.values.set(field, await peek(this.record.child(field)))));
    return this;
  }

  get deadline(): number {
    const known: Leaf[] = [...this.values].filter(([, value]) => value !== null);
    return deadlineIn(this.policy, this.record.key as string, fromLeaves(known) ?? {});
  }
}

/** Splits the policies at a query into those that its own snapshot can answer for, and gates for the others. */
export function sightOf(core: Core, query: Query): { path: Path; covers: Cover[]; gates: Gate[] } {
  const path = pathOf(query);
  const all = coversOf(core, path);
  const isGate = ({ depth }: Cover): boolean =>
    depth < path.length || (depth === path.length && !query.isEqual(query.ref));
  return {
    path,
    covers: all.filter((cover) => !isGate(cover)),
    gates: all.filter(isGate).map((cover) => new Gate(query, cover, path)),
  };
}
